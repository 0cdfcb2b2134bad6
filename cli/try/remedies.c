#include "cli/try/remedies.h"

#include "schema/util/match.h"

const char *const try_remedies[] = {REMEDY_COMPILE,      REMEDY_COMPILE_BLOCKS, REMEDY_AUTOTUNE,
                                    REMEDY_GRAPHS,       "fused_optimizer",     "fused_attention",
                                    "last_token_logits", "fold_batch_norm",     "channels_last",
                                    "no_grad",           "static_shapes",       "tf32",
                                    "bf16_autocast",     REMEDY_BATCH};

const size_t try_remedy_count = COUNT_OF(try_remedies);

bool try_has_remedy(const char *id)
{
    return name_index(id, try_remedies, COUNT_OF(try_remedies), -1) >= 0;
}
