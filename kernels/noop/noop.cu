// Nothing at all: its time is the floor of the timer.
extern "C" __global__ void gb_noop() {}
