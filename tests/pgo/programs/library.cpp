// Few bytes, and much for a reader to do: a jump table, inlined calls, a landing pad, a cold part and stubs.
extern "C" {
int outside(int);
int sink[8];

static inline __attribute__((always_inline)) int inner(int value) { return value & 1 ? outside(value) : sink[7]; }
static inline __attribute__((always_inline)) int outer(int value) { return inner(value) + inner(value + 3); }

static __attribute__((noinline)) int pick(int code, int value) {
    switch (code) {
#ifdef NEW
        case 5: sink[5] *= 3; return 9;
#endif
        case 0: sink[0] += 11; return value + 17;
        case 1: return outer(value);
        case 2: sink[2] ^= 22; return value * 5;
        case 3: sink[3] -= 44; return value >> 3;
        case 4: sink[4] <<= 1; return ~value;
    }
    if (value == 77) __builtin_trap();
    return 0;
}

int run(int rounds, int (*each)(int)) {
    int sum = 0;
    for (int round = 0; round < rounds; ++round) {
#ifdef NEW
        if (sink[6]) sum *= 7;
#endif
        try {
            sum += pick(round, sum) + each(round);
        } catch (...) {
            --sum;
        }
    }
    return sum;
}
}
