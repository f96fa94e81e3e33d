# A sleep of a second is long enough for the kernel to choose the slow state.
mend idle-exit cpupower --probe tick:1s --for 2.6s --max-latency 300ms

