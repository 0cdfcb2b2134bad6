#include "schema/util/units.h"

#include <math.h>
#include <stdio.h>

static const char *const byte_units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB", NULL};
static const char *const time_units[] = {"ns", "us", "ms", "s", NULL};
static const char *const energy_units[] = {"uJ", "mJ", "J", "kJ", "MJ", NULL};
static const char *const flop_units[] = {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", NULL};

/* For three significant digits, after rounding. */
static int decimals(double value)
{
    return fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
}

static struct shown print(const char *format, int precision, double value, const char *suffix)
{
    struct shown shown;
    snprintf(shown.text, sizeof shown.text, format, precision, value, suffix);
    return shown;
}

static struct shown scaled(double value, const char *const *units)
{
    const char *const *unit = units;
    for (; fabs(value) >= 999.5 && unit[1]; unit++)
        value /= 1000;
    return print("%.*f %s", unit == units ? 0 : decimals(value), value, *unit);
}

struct shown show(enum quantity quantity, double value)
{
    if (!isfinite(value))
        return (struct shown){UNKNOWN_TEXT};
    switch (quantity) {
    case AS_BYTES:
        return scaled(value, byte_units);
    case AS_NS:
        return scaled(value, time_units);
    case AS_JOULES:
        return scaled(value * 1e6, energy_units);
    case AS_FLOPS:
        return scaled(value, flop_units);
    case AS_BYTES_PER_S:
        return print("%.*f%s", fabs(value) < 9.95e9, value / 1e9, "");
    case AS_PERCENT:
        return value > 0 && value < 0.05 ? (struct shown){"<0.1%"} : print("%.*f%s", 1, value, "%");
    case AS_CHANGE:
        return fabs(value) < 0.05 ? (struct shown){"0.0%"} : print("%+.*f%s", 1, value, "%");
    case AS_RATIO:
        return print("%.*f%s", fabs(value) < 0.995 ? 2 : fabs(value) < 99.95, value, "x");
    default:
        if (value > 0 && value < 0.005)
            return (struct shown){"<0.01"};
        return print("%.*f%s", value == round(value) ? 0 : decimals(value), value, "");
    }
}

struct shown show_bytes(double bytes)
{
    return show(AS_BYTES, bytes);
}

struct shown show_byte_range(double low, double high)
{
    struct shown shown;
    snprintf(shown.text, sizeof shown.text, "%.13s to %.13s", show_bytes(low).text,
             show_bytes(high).text);
    return shown;
}

struct shown show_ns(double ns)
{
    return show(AS_NS, ns);
}

struct shown show_percent(double percent)
{
    return show(AS_PERCENT, percent);
}

const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
