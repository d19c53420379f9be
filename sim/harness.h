// What both harnesses export, for `Simulation` in verilator.py.
#include <algorithm>
#include <cstdint>

#include "Vtop.h"
#if VM_TRACE
#include "verilated_fst_c.h"
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Simulation {
    VerilatedContext context;
    Vtop top{(context.threads(1), context.fatalOnError(false), &context)};
#if VM_TRACE
    VerilatedFstC waveform;
    int64_t steps = 0, most_steps = 0, step_ps = 0;
#endif

    void step() {
        Verilated::threadContextp(&context);  // where a failed assertion is noted
        top.eval();
#if VM_TRACE
        if (steps < most_steps) waveform.dump(uint64_t(steps++ * step_ps));
#endif
    }
};

#if VM_TRACE
// See waveform.py.
EXPORT void start_waveform(Simulation* simulation, const char* path, int64_t most_steps,
                           int64_t step_ps) {
    simulation->most_steps = most_steps;
    simulation->step_ps = step_ps;
    simulation->context.traceEverOn(true);
    simulation->top.trace(&simulation->waveform, 0);
    simulation->waveform.open(path);
}

// Returns whether the waveform reached its limit.
EXPORT int end_waveform(Simulation* simulation) {
    simulation->waveform.close();
    return simulation->steps == simulation->most_steps;
}
#endif

EXPORT Simulation* create() { return new Simulation; }

// Returns whether an assertion has failed since the last call.
EXPORT int take_failure(Simulation* simulation) {
    bool failed = simulation->context.gotError();
    simulation->context.gotError(false);
    return failed;
}

EXPORT void destroy(Simulation* simulation) { delete simulation; }
