/* The profiler cuts every folder of sys.path off its file names, so a library's file looks like one
 * of the user's. Libraries are therefore known by their top-level names too. */
#include "collectors/join/frames.h"

#include "schema/util/memory.h"

#include <string.h>

enum { MAX_FRAME_BYTES = 4096, MAX_LINE_DIGITS = 9 };

/* Each list has a space on both sides of every word. */
static const char ignored_packages[] =
    " torch torch_npu functorch triton memprof_torch abc asyncio bdb cProfile collections "
    "concurrent contextlib copy dataclasses enum functools importlib inspect json logging "
    "multiprocessing os pdb queue random re runpy selectors socket threading traceback typing "
    "typing_extensions unittest warnings weakref _collections_abc _weakrefset ";

static const char library_packages[] =
    " IPython _pytest absl accelerate aiter apex bitsandbytes click colossalai composer datasets "
    "deep_ep deep_gemm deepspeed diffusers einops fairscale fairseq fbgemm_gpu fire flash_attn "
    "flashinfer hydra ipykernel liger_kernel lightning lightning_fabric megatron mindspeed mmcv "
    "mmengine nemo numpy open_clip peft pluggy pytorch_lightning ray sentence_transformers "
    "sgl_kernel sglang tensorrt_llm timm torch_geometric torchao torchaudio torchmetrics torchrec "
    "torchtitan torchtune torchvision tornado tqdm transformer_engine transformers trl ultralytics "
    "unsloth vllm vllm_ascend whisper xformers ";

/* They pass a call on. collectors/torch/memprof_torch/sources.py has the same list. */
static const char wrappers[] = " __call__ inner new_forward wrapped wrapped_forward wrapped_func "
                               "wrapper ";

static bool is_listed(const char *list, const char *word, size_t length)
{
    const char *found = length ? memmem(list, strlen(list), word, length) : NULL;
    for (; found; found = memmem(found + 1, strlen(found + 1), word, length))
        if (found > list && found[-1] == ' ' && found[length] == ' ')
            return true;
    return false;
}

static enum frame_owner owner_of(const char *file, const char *function)
{
    const char *installed = strstr(file, "-packages/");
    const char *package = installed ? installed + strlen("-packages/") : file;
    size_t length = strcspn(package, "/.");
    if (file[0] == '<' || is_listed(ignored_packages, package, length) ||
        strstr(file, "torchinductor_") || strstr(file, "torch_compile_cache/") ||
        (!installed && strstr(file, "lib/python3")))
        return FRAME_IGNORED;
    if (!installed && !(package[length] == '/' && is_listed(library_packages, package, length)))
        return FRAME_USER;
    return is_listed(wrappers, function, strlen(function)) ? FRAME_IGNORED : FRAME_LIBRARY;
}

enum frame_owner frame_parse(const char *name, size_t length, char **place)
{
    /* Most frames are torch's own or built in. */
    if (length >= MAX_FRAME_BYTES || name[0] == '<' || text_starts_with(name, "torch/"))
        return FRAME_IGNORED;
    char file[MAX_FRAME_BYTES];
    memcpy(file, name, length);
    file[length] = '\0';
    char *line_end = strstr(file, "): ");
    char *line = line_end ? memrchr(file, '(', line_end - file) : NULL;
    if (!line || line == file)
        return FRAME_IGNORED;
    *line++ = *line_end = '\0';
    size_t digits = strspn(line, "0123456789");
    if (digits == 0 || digits > MAX_LINE_DIGITS || line[digits])
        return FRAME_IGNORED;
    enum frame_owner owner = owner_of(file, line_end + strlen("): "));
    if (owner != FRAME_IGNORED)
        *place = text_format("%s:%s", file, line);
    return owner;
}
