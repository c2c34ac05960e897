/* Five workloads of workloads/compute.py as plain loops, for width.py. Each takes the workload's arguments and then
 * its results, and does the same arithmetic in the same order. Build with -ffp-contract=off. */

#include <stdint.h>
#include <string.h>

typedef struct {
    float x, y, z;
} Point;

static inline Point slope(Point p) {
    return (Point){10 * (p.y - p.x), p.x * (14 - p.z) - p.y, p.x * p.y - (float)(8.0 / 3) * p.z};
}

static inline Point advance(Point p, float time, Point rate) {
    return (Point){p.x + time * rate.x, p.y + time * rate.y, p.z + time * rate.z};
}

void batched_lorenz(const float *x0, const float *y0, const float *z0, float *restrict x, float *restrict y,
                    float *restrict z) {
    /* A tile stays in the first-level cache, and has enough independent rows to hide the latency of a step. */
    enum { ROWS = 4096, STEPS = 500, TILE = 256 };
    memcpy(x, x0, ROWS * sizeof *x);
    memcpy(y, y0, ROWS * sizeof *y);
    memcpy(z, z0, ROWS * sizeof *z);
    for (int start = 0; start < ROWS; start += TILE) {
        for (int step = 0; step < STEPS; step++) {
            for (int i = start; i < start + TILE; i++) {
                Point now = {x[i], y[i], z[i]};
                Point middle = advance(now, 5e-4f, slope(now));
                Point next = advance(now, 1e-3f, slope(middle));
                x[i] = next.x;
                y[i] = next.y;
                z[i] = next.z;
            }
        }
    }
}

void chebyshev_f64(const double *x, const double *c, double *restrict result) {
    /* Each term waits for the one before, so the two halves of the array go side by side. */
    enum { HALF = 200000, TERMS = 24 };
    for (int i = 0; i < HALF; i++) {
        double b[2] = {0};
        double previous[2] = {0};
        /* Only an innermost loop is vectorised. */
#pragma GCC unroll 24
        for (int term = 0; term < TERMS; term++) {
            for (int half = 0; half < 2; half++) {
                double next = c[term] + 2 * x[half * HALF + i] * b[half] - previous[half];
                previous[half] = b[half];
                b[half] = next;
            }
        }
        result[i] = b[0];
        result[HALF + i] = b[1];
    }
}

enum { HEIGHT = 1080, WIDTH = 1920 };

void sharpen_u8(const uint8_t image[HEIGHT][WIDTH], uint8_t result[restrict HEIGHT - 2][WIDTH - 2]) {
    for (int row = 1; row < HEIGHT - 1; row++) {
        for (int i = 1; i < WIDTH - 1; i++) {
            int16_t edges =
                5 * image[row][i] - image[row - 1][i] - image[row + 1][i] - image[row][i - 1] - image[row][i + 1];
            int16_t positive = edges < 0 ? 0 : edges;
            result[row - 1][i - 1] = positive > 255 ? 255 : positive;
        }
    }
}

enum { QUERIES = 500, CODES = 1000, WORDS = 32 };

void hamming_distances(const uint32_t a[QUERIES][WORDS], const uint32_t b[CODES][WORDS],
                       uint32_t result[restrict QUERIES][CODES]) {
    for (int i = 0; i < QUERIES; i++) {
        for (int j = 0; j < CODES; j++) {
            uint32_t distance = 0;
            for (int word = 0; word < WORDS; word++) {
                distance += __builtin_popcount(a[i][word] ^ b[j][word]);
            }
            result[i][j] = distance;
        }
    }
}

/* JAX's random bits for the element at `index`: the two words of Threefry-2x32 with 20 rounds, combined. */
static inline uint32_t random_bits(const uint32_t key[2], uint32_t index) {
    static const int ROTATIONS[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
    uint32_t first = schedule[0];
    uint32_t second = index + schedule[1];
#pragma GCC unroll 5
    for (int group = 0; group < 5; group++) {
#pragma GCC unroll 4
        for (int round = 0; round < 4; round++) {
            int bits = ROTATIONS[group % 2][round];
            first += second;
            second = (second << bits | second >> (32 - bits)) ^ first;
        }
        first += schedule[(group + 1) % 3];
        second += schedule[(group + 2) % 3] + group + 1;
    }
    return first ^ second;
}

void dropout_mask(const uint32_t key[2], const float *x, float *restrict result) {
    enum { ELEMENTS = 512 * 2048, BITS_OF_ONE = 0x3F800000 };
    for (uint32_t i = 0; i < ELEMENTS; i++) {
        uint32_t bits = random_bits(key, i) >> 9 | BITS_OF_ONE;
        float from_one_to_two;
        memcpy(&from_one_to_two, &bits, sizeof bits);
        float scaled = x[i] / 0.9f;
        result[i] = from_one_to_two - 1 < 0.9f ? scaled : 0;
    }
}
