// Moves words through the accelerator's two streams, never stalling either. See pipe.py.
#include "harness.h"

struct Progress {
    int64_t sent, replies_left, quiet_cycles, tail_cycles;
};

// Cycles by engine and by its byte of `Activity`, whose `running` follows those bytes.
constexpr int ENGINES = 4;  // MAX_ENGINES
using Profile = int64_t[ENGINES][256];

EXPORT void reset(Simulation* simulation, int64_t cycles) {
    Vtop& top = simulation->top;
    top.rst = 1;
    for (int edge = 0; edge < 2 * cycles; edge++) {
        top.clk = edge & 1;
        simulation->step();
    }
    top.rst = 0;
    top.replies_ready = 1;
}

// Runs for `cycles` at most, and returns how many payloads it put in `replies`.
EXPORT int advance(Simulation* simulation, const uint32_t* commands, int64_t count,
                   uint64_t* replies, uint64_t cycles, Progress* progress, Profile profile) {
    Vtop& top = simulation->top;
    int received = 0;
    while (cycles-- && (progress->sent < count || progress->replies_left > 0)) {
        top.commands_valid = progress->sent < count;
        if (top.commands_valid) top.commands_payload = commands[progress->sent];
        top.clk = 0;
        simulation->step();
        progress->quiet_cycles++;
        progress->tail_cycles++;
        for (int engine = 0; engine < ENGINES; engine++)
            profile[engine][uint8_t(top.activity >> 8 * engine)] += top.activity >> 8 * ENGINES;
        if (top.commands_valid && top.commands_ready) {
            progress->sent++;
            progress->quiet_cycles = progress->tail_cycles = 0;
        }
        if (top.replies_valid) {
            replies[received++] = top.replies_payload;
            progress->quiet_cycles = 0;
            progress->replies_left -= top.replies_payload >> 32;
        }
        top.clk = 1;
        simulation->step();
    }
    return received;
}
