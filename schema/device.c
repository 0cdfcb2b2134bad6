#include "schema/device.h"

#include "schema/util/memory.h"

#include <ctype.h>
#include <string.h>

/* A name with all the words of an entry matches a row of the table, but has other figures. */
static const char *const lookalikes[] = {
    "V100 FHHL",   "A100 64GB",   "A100 PG509",     "A800 40GB",  "H800 NVL",
    "H20-3e",      "H20 NVL16",   "RTX-3090 Ti",    "RTX-4090 D", "RTX-5090 D",
    "RTX-3060 Ti", "RTX-3080 Ti", "RTX-4080 SUPER",
};

static bool is_separator(char c)
{
    return c == ' ' || c == '-' || c == '_';
}

/* Whether `text` starts with the whole of `word`, in any case and with any separators. */
static bool starts_with_word(const char *text, const char *word)
{
    for (; *word && *word != ' '; word++) {
        if (is_separator(*word))
            continue;
        while (is_separator(*text))
            text++;
        if (tolower((unsigned char)*text++) != tolower((unsigned char)*word))
            return false;
    }
    return !isalnum((unsigned char)*text);
}

/* A word starts after a separator, or where digits follow letters: "Ascend910B3". */
static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; *at; at++) {
        unsigned char before = at == text ? ' ' : at[-1];
        bool is_start = !isalnum(before) || (isalpha(before) && isdigit((unsigned char)*at));
        if (is_start && starts_with_word(at, word))
            return true;
    }
    return false;
}

static bool has_all_words(const char *text, const char *words)
{
    for (const char *space = strchr(words, ' '); space; space = strchr(space + 1, ' '))
        if (!has_word(text, space + 1))
            return false;
    return has_word(text, words);
}

/* A vGPU is a share of a board whose variant its name leaves out: "A10-4Q", "A100-40C". */
static bool is_virtual(const char *name)
{
    const char *dash = strrchr(name, '-');
    size_t digits = dash ? strspn(dash + 1, "0123456789") : 0;
    if (digits == 0)
        return false;
    const char *series = dash + 1 + digits;
    return starts_with_word(series, "Q") || starts_with_word(series, "C");
}

/* "Ascend950PR_958b" finds the row of its series, but may have fewer cores. */
static bool is_unlisted_sub_model(const char *name)
{
    const char *underscore = strrchr(name, '_');
    const struct device *chip = underscore ? device_find(name) : NULL;
    return chip && chip->level == LEVEL_GM && !has_word(chip->name, underscore + 1);
}

bool device_is_lookalike(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++)
        if (has_all_words(name, lookalikes[i]))
            return true;
    return is_virtual(name) || is_unlisted_sub_model(name);
}

/* 0 unless `name` has the chip's model. A longer model counts most, then each further word. */
static size_t likeness(const char *name, const struct device *chip)
{
    const char *model = strchr(chip->name, ' ') + 1;
    if (!has_word(name, model))
        return 0;
    size_t score = 10 * strcspn(model, " ");
    for (const char *space = strchr(model, ' '); space; space = strchr(space + 1, ' '))
        score += has_word(name, space + 1);
    return score;
}

const struct device *device_find(const char *name)
{
    /* These share a model's name, but are far from its figures. */
    if (!name || has_word(name, "Laptop") || has_word(name, "MIG"))
        return NULL;
    size_t count, best_score = 0;
    const struct device *chips = device_table(&count), *best = NULL;
    for (const struct device *chip = chips; chip < chips + count; chip++) {
        size_t score = likeness(name, chip);
        if (score > best_score) {
            best = chip;
            best_score = score;
        }
    }
    return best;
}

double device_link_bytes_per_s(const struct device *device)
{
    if (device->pcie_bandwidth_bytes_per_s > 0)
        return device->pcie_bandwidth_bytes_per_s;
    const struct device *chip = device_find(device->name);
    return chip && chip->pcie_generation ? ldexp(15.75e9, chip->pcie_generation - 3) : 0;
}

double device_peak_flops_per_s(const struct device *device, enum arithmetic arithmetic)
{
    if (arithmetic == ARITHMETIC_16_BIT)
        return device->matrix_flops_per_s;
    if (arithmetic == ARITHMETIC_FP32)
        return device->vector_flops_per_s;
    const struct device *chip = device_find(device->name);
    double base =
        arithmetic == ARITHMETIC_FP64 ? device->vector_flops_per_s : device->matrix_flops_per_s;
    return chip ? base * chip->peak_ratios[arithmetic] : 0;
}
