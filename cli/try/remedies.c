#include "cli/try/remedies.h"

#include "schema/util/memory.h"

#include <string.h>

const char *const try_remedies[] = {REMEDY_COMPILE,
                                    REMEDY_COMPILE_BLOCKS,
                                    "max_autotune",
                                    REMEDY_GRAPHS,
                                    "fused_optimizer",
                                    "fused_attention",
                                    "last_token_logits",
                                    "fold_batch_norm",
                                    "channels_last",
                                    "no_grad",
                                    "tf32",
                                    "bf16_autocast",
                                    REMEDY_BATCH};

const size_t try_remedy_count = COUNT_OF(try_remedies);

bool try_has_remedy(const char *id)
{
    for (size_t i = 0; i < try_remedy_count; i++)
        if (strcmp(try_remedies[i], id) == 0)
            return true;
    return false;
}
