# sensors.sh COMMAND...: gives a machine of lab/simulate the sensors that it lacks, and runs the command there.
set -e
: "${PMU_TABLE:?this writes to /sys, so it is only for a simulated machine}"
put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; }

mkdir -p /sys/class/hwmon
for package in 0 1; do
    hwmon=/sys/devices/platform/coretemp.$package/hwmon/hwmon$package
    put $hwmon/name coretemp
    put $hwmon/temp1_label "Package id $package"
    put $hwmon/temp1_input $((71000 - package * 9000))
    ln -s $hwmon /sys/class/hwmon/
done

for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
    put "$cpu/thermal_throttle/core_throttle_count" 0
    put "$cpu/thermal_throttle/package_throttle_count" 0
done

# The simulator has no memory controller, so a copy of its energy meter stands in. The traffic means nothing.
pmus=/sys/bus/event_source/devices
cp -rL $pmus/power $pmus/uncore_imc_0
for event in read write; do cp $pmus/power/events/energy-pkg $pmus/uncore_imc_0/events/cas_count_$event; done

exec "$@"
