/* Figures as people read them: three significant digits and decimal units (MB = 10^6 bytes). */
#pragma once

#include <stdint.h>

enum quantity {
    AS_TEXT,
    AS_ID,          /* 12345 */
    AS_NUMBER,      /* 0.33, 53, 12345 */
    AS_BYTES,       /* 411 MB */
    AS_NS,          /* 9.70 ms */
    AS_BYTES_PER_S, /* 2950, under a heading that says GB/s */
    AS_PERCENT,     /* 3.1%, from 3.1 */
    AS_CHANGE,      /* -42.0%, +3.1% */
    AS_RATIO,       /* 1.0x */
    AS_JOULES,      /* 6.20 mJ */
    AS_FLOPS,       /* 4.10 GFLOP */
};

#define UNKNOWN_TEXT "n/a"

/* Returned by value, so that `printf("%s", show_bytes(n).text)` needs no buffer. The text lasts to
 * the end of that statement. NAN shows as UNKNOWN_TEXT. */
struct shown {
    char text[32];
};

struct shown show(enum quantity quantity, double value);
struct shown show_bytes(double bytes);
struct shown show_byte_range(double low, double high); /* -120 MB to 1.50 GB */
struct shown show_ns(double ns);
struct shown show_percent(double percent);

/* "s" unless the count is 1. */
const char *plural(int64_t count);
