// Plays samples into a board's input pins and records its output pins. See emulator.py.
#include "harness.h"

struct Clock {
    int64_t step, until_edge;  // in picoseconds
};

// The clocks are the samples', the link's and the core's, and keep their phase between calls.
EXPORT void play(Simulation* simulation, Clock* clocks, int64_t locked, const uint8_t* inputs,
                 uint16_t* outputs, int64_t count) {
    Vtop& top = simulation->top;
    top.locked = locked;
    for (int64_t sample = 0; sample < count;) {
        int64_t step = std::min({clocks[0].until_edge, clocks[1].until_edge, clocks[2].until_edge});
        auto due = [step](Clock& clock) {
            if (clock.until_edge -= step) return false;
            clock.until_edge = clock.step;
            return true;
        };
        bool sampling = due(clocks[0]);
        if (sampling) top.inputs = inputs[sample];
        top.link_clock ^= due(clocks[1]);
        top.core_clock ^= due(clocks[2]);
        top.eval();
        if (sampling) outputs[sample++] = top.outputs;
    }
}
