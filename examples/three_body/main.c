// Follows three bodies around the figure-eight orbit of Chenciner and Montgomery, with a module exported from JAX.
// It prints the same digits as main.rs.

#include <hlojit.h>
#include <stdio.h>
#include <stdlib.h>

static const double PERIOD = 6.32591398;
enum { STEPS_PER_ORBIT = 10000, ORBITS_PER_ROW = 20 };

// The build turns three_body.hlo into a list of bytes, so the program needs no file beside it.
static const char MODULE[] = {
#include "three_body.inc"
};

typedef struct {
    double positions[3][2];
    double velocities[3][2];
    double energy;
} State;

static void check(hlojit_error *error) {
    if (error) {
        fprintf(stderr, "%s\n", error->report);
        hlojit_error_free(error);
        exit(EXIT_FAILURE);
    }
}

static State advance(const hlojit_executable *simulate, const State *state, int64_t steps) {
    const double dt = PERIOD / STEPS_PER_ORBIT;
    State next;
    const hlojit_argument arguments[] = {
        {state->positions, sizeof state->positions},
        {state->velocities, sizeof state->velocities},
        {&dt, sizeof dt},
        {&steps, sizeof steps},
    };
    const hlojit_result results[] = {
        {next.positions, sizeof next.positions},
        {next.velocities, sizeof next.velocities},
        {&next.energy, sizeof next.energy},
    };
    const hlojit_buffers buffers = {arguments, 4, results, 3};
    check(hlojit_run(simulate, &buffers, 1, NULL));
    return next;
}

int main(void) {
    hlojit_executable *simulate;
    check(hlojit_compile("three_body.hlo", MODULE, sizeof MODULE, NULL, &simulate));

    State state = {
        .positions = {{0.97000436, -0.24308753}, {-0.97000436, 0.24308753}, {0, 0}},
        .velocities = {{0.466203685, 0.43236573}, {0.466203685, 0.43236573}, {-0.93240737, -0.86473146}},
    };
    printf("%6s %8s %20s %20s %20s\n", "orbits", "steps", "x", "y", "energy");
    for (int row = 0; row <= 5; row++) {
        state = advance(simulate, &state, row == 0 ? 0 : ORBITS_PER_ROW * STEPS_PER_ORBIT);
        const int orbits = row * ORBITS_PER_ROW;
        const double *first = state.positions[0];
        printf("%6d %8d %20.17f %20.17f %20.17f\n", orbits, orbits * STEPS_PER_ORBIT, first[0], first[1], state.energy);
    }

    hlojit_executable_free(simulate);
    return EXIT_SUCCESS;
}
