// What both harnesses export, for `Simulation` in verilator.py.
#include <algorithm>
#include <cstdint>

#include "Vtop.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Simulation {
    VerilatedContext context;
    Vtop top{(context.threads(1), &context)};
};

EXPORT Simulation* create() { return new Simulation; }

EXPORT void destroy(Simulation* simulation) { delete simulation; }
