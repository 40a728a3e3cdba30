// The map of a mask tells, for each of its rows, which steps of 64 KEYS are hidden, and which the mask leaves
// as they are. A bit stands for as many steps as it takes, and a last step of fewer keys has none.

#define WHOLE_STEPS (KEYS / 64)
#define STEP_SHIFT (32 - clz((int)((WHOLE_STEPS - 1) / 32)))

typedef struct {
    uint hidden, unmasked;
} StepMap;
