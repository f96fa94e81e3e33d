/* For `guest --slow-idle`: the firmware tells of the halt that registers.c makes slow to leave. */
DefinitionBlock ("", "SSDT", 2, "PMCTOP", "SLOWIDLE", 1)
{
    External (\_SB.CPUS.C003, ProcessorObj)
    Scope (\_SB.CPUS.C003)
    {
        /* One state: how to enter it, its type (C1), its latency in microseconds, and its power in milliwatts. */
        Name (_CST, Package () { 1, Package () { ResourceTemplate () { Register (FFixedHW, 0, 0, 0) }, 1, 400000, 1000 } })
    }
}
