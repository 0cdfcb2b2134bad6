#include "collectors/cupti/capture/memory_log.h"

#include "collectors/cupti/capture/allocator.h"
#include "collectors/input/files.h"
#include "collectors/record/lines.h"
#include "schema/util/match.h"
#include "schema/util/search.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Each may set the peak at some batch size: the forward pass, the optimizer's step, a prefill. */
enum { WINDOWS_WITH_BLOCKS = 6, MAX_DEVICE_INDEX = 255 };

static const char *const holder_names[] = {
    [HELD_AS_INPUT] = "input",   [HELD_AS_GRADIENT] = "gradient", [HELD_BY_OPTIMIZER] = "optimizer",
    [HELD_AS_WEIGHT] = "weight", [HELD_AS_KV_CACHE] = "kv_cache",
};

struct phase_mark {
    int64_t time_ns;
    char letter;
};

struct held_tensor {
    int64_t time_ns;
    enum holder holder;
    int64_t address;
    const char *dtype, *shape, *layer;
};

struct reader {
    struct memory_log *log;
    struct timeline *timeline;
    ARRAY(int64_t) first_call_keys;    /* by window of the log; UNKNOWN for a later call */
    struct intern_table survivor_keys; /* addresses and sizes, of blocks that outlived a window */
    ARRAY(struct memory_block) survivors;

    /* Of the window that is being read: */
    bool is_open;
    struct memory_window common;
    int64_t shape_key, call;
    ARRAY(struct allocator) devices;
    ARRAY(struct phase_mark) marks;
    ARRAY(struct held_tensor) held;
    struct held_tensor role;
};

static void forget_window(struct reader *reader)
{
    ARRAY_EACH (device, &reader->devices) {
        allocator_end(device);
        free(device->window.blocks.items);
    }
    reader->devices.count = reader->marks.count = reader->held.count = 0;
    reader->log->is_damaged |= reader->is_open;
    reader->is_open = false;
}

static void on_window(struct reader *reader, struct fields *fields)
{
    forget_window(reader);
    reader->is_open = true;
    reader->common = memory_window_unknown();
    reader->common.has_holders = true;
    reader->common.start_ns = field_number(fields);
    reader->shape_key = field_number(fields);
    reader->call = field_number(fields);
    reader->common.has_history = field_index(fields, 1);
}

static struct allocator *field_device(struct reader *reader, struct fields *fields)
{
    uint32_t index = field_index(fields, MAX_DEVICE_INDEX);
    ARRAY_EACH (device, &reader->devices)
        if (device->window.device == index)
            return device;
    struct allocator *device = ARRAY_PUSH(&reader->devices);
    device->window = reader->common;
    device->window.device = index;
    return device;
}

static void on_event(struct allocator *device, struct fields *fields)
{
    int64_t time_ns = 1000 * field_index(fields, INT64_MAX / 2000);
    int64_t address = field_number(fields);
    int64_t bytes = field_index(fields, MAX_BLOCK_BYTES);
    char letter = fields->keyword[0];
    if (fields->invalid)
        return;
    if (letter == 'a')
        allocator_allocate(device, time_ns, address, bytes);
    else if (letter == 'f')
        allocator_deallocate(device, time_ns, address);
    else if (letter == 'c')
        allocator_recycle(device, address);
    else if (letter == 'r')
        allocator_release(device, address, bytes);
    else
        allocator_reserve(device, address, bytes, letter == 'm', false);
}

static void on_extent(struct allocator *device, struct fields *fields)
{
    int64_t address = field_number(fields);
    int64_t bytes = field_index(fields, MAX_BLOCK_BYTES), third = field_number(fields);
    bool is_segment = line_is(fields, "segment"), is_private = is_segment && field_index(fields, 1);
    if (!fields->invalid && is_segment)
        allocator_reserve(device, address, bytes, third, is_private);
    else if (!fields->invalid)
        allocator_hold(device, address, bytes, third);
}

static void take_device_line(struct allocator *device, struct fields *fields)
{
    if (strlen(fields->keyword) == 1 && strchr("afcsmr", fields->keyword[0])) {
        on_event(device, fields);
    } else if (line_is(fields, "segment") || line_is(fields, "block")) {
        on_extent(device, fields);
    } else if (line_is(fields, "before")) {
        device->window.earlier_peak_bytes = field_number(fields);
    } else if (line_is(fields, "after")) {
        device->window.later_peak_bytes = field_number(fields);
        int64_t capacity_bytes = field_index(fields, MAX_BLOCK_BYTES);
        device->window.capacity_bytes = capacity_bytes > 0 ? capacity_bytes : UNKNOWN;
    }
}

static void on_role(struct reader *reader, struct fields *fields)
{
    reader->role = (struct held_tensor){field_number(fields)};
    reader->role.holder =
        name_index(field_text(fields), holder_names, COUNT_OF(holder_names), HELD_BY_NONE);
}

static void on_held(struct reader *reader, struct fields *fields)
{
    struct intern_table *texts = &reader->log->texts;
    struct held_tensor held = reader->role;
    held.address = field_number(fields);
    held.dtype = intern_keep(texts, field_text(fields));
    char *shape = text_format("[%s]", field_text(fields));
    held.shape = intern_keep(texts, shape);
    free(shape);
    const char *layer = field_text(fields);
    held.layer = layer[0] ? intern_keep(texts, layer) : NULL;
    if (!fields->invalid)
        *ARRAY_PUSH(&reader->held) = held;
}

static void on_phase(struct reader *reader, struct fields *fields)
{
    int64_t time_ns = field_number(fields);
    *ARRAY_PUSH(&reader->marks) = (struct phase_mark){time_ns, field_text(fields)[0]};
}

/* The last one up to that time, or NULL. */
static const struct phase_mark *mark_at(const struct reader *reader, int64_t time_ns)
{
    const struct phase_mark *found = NULL;
    ARRAY_EACH (mark, &reader->marks) {
        if (!is_known(time_ns) || mark->time_ns > time_ns)
            break;
        found = mark;
    }
    return found;
}

static enum phase phase_of(const struct phase_mark *mark)
{
    switch (mark ? mark->letter : '-') {
    case 'f':
    case 'g':
        return PHASE_FORWARD;
    case 'b':
        return PHASE_BACKWARD;
    case 'o':
        return PHASE_OPTIMIZER;
    default:
        return PHASE_NONE;
    }
}

static const char *layer_of(const struct reader *reader, const struct placement *place)
{
    return layer_tree_path(timeline_layers(reader->timeline), place->layer);
}

static void on_failure(struct reader *reader, struct fields *fields)
{
    int64_t time_ns = field_number(fields);
    struct allocator *device = field_device(reader, fields);
    int64_t bytes = field_number(fields), limit_bytes = field_number(fields);
    int64_t free_bytes = field_index(fields, MAX_BLOCK_BYTES);
    if (fields->invalid)
        return;
    struct memory_window *window = &device->window;
    struct placement place = timeline_place_on_any_thread(reader->timeline, time_ns);
    allocator_mark_peak(device);
    window->failed_bytes = bytes;
    window->capacity_bytes = MIN(limit_bytes, device->reserved_bytes + free_bytes);
    window->failed_phase = phase_of(mark_at(reader, INT64_MAX));
    window->failed_layer = layer_of(reader, &place);
}

/* A block from before the window is taken to be the last one that was left with its place and size.
 */
static void inherit_origin(const struct reader *reader, struct memory_block *block)
{
    int64_t key[] = {block->address, block->requested_bytes};
    uint32_t id = intern_find(&reader->survivor_keys, key, sizeof key);
    if (id) {
        block->layer = reader->survivors.items[id - 1].layer;
        block->op = reader->survivors.items[id - 1].op;
    }
}

static void remember_origin(struct reader *reader, const struct memory_block *block)
{
    bool added;
    int64_t key[] = {block->address, block->requested_bytes};
    uint32_t id = intern(&reader->survivor_keys, key, sizeof key, &added);
    *(added ? ARRAY_PUSH(&reader->survivors) : &reader->survivors.items[id - 1]) = *block;
}

static void place_block(const struct reader *reader, struct memory_block *block)
{
    const struct phase_mark *first = mark_at(reader, block->start_ns);
    const struct phase_mark *last = mark_at(reader, block->end_ns);
    block->start_phase = phase_of(first);
    block->end_phase = phase_of(last);
    block->had_autograd = first && first->letter == 'g';
    block->outlives_call = block->start_phase == PHASE_FORWARD && last != first;
    if (!is_known(block->start_ns)) {
        inherit_origin(reader, block);
        return;
    }
    struct placement place = timeline_place_on_any_thread(reader->timeline, block->start_ns);
    block->layer =
        block->start_phase == PHASE_OPTIMIZER ? OPTIMIZER_LAYER : layer_of(reader, &place);
    block->op = place.op_name;
}

ORDER_BY(compare_addresses, struct memory_block, RISING(address), RISING(start_ns));

ORDER_BY(compare_starts, struct memory_block, RISING(start_ns), RISING(address));

static bool starts_by(const void *block, const void *address)
{
    return ((const struct memory_block *)block)->address <= *(const int64_t *)address;
}

/* The blocks are in the order of their addresses. */
static struct memory_block *block_of(const struct memory_window *window,
                                     const struct held_tensor *held)
{
    for (size_t i = ARRAY_COUNT_BEFORE(&window->blocks, &held->address, starts_by); i--;) {
        struct memory_block *block = &window->blocks.items[i];
        if (block->start_ns <= held->time_ns &&
            (!is_known(block->end_ns) || held->time_ns < block->end_ns))
            return held->address - block->address < block->bytes ? block : NULL;
    }
    return NULL;
}

/* "a.b" for "a.b.c" and "a.b.d". */
static const char *common_path(struct intern_table *texts, const char *a, const char *b)
{
    size_t length = 0;
    for (size_t i = 0; a && b && (i == 0 || (a[i - 1] && a[i - 1] == b[i - 1])); i++)
        if ((!a[i] || a[i] == '.') && (!b[i] || b[i] == '.'))
            length = i;
    return length ? intern_key(texts, intern(texts, a, length, NULL)) : NULL;
}

/* One block may hold the tensors of many layers, as a flattened parameter does. */
static void label_block(struct reader *reader, struct memory_block *block,
                        const struct held_tensor *held)
{
    if (held->holder > block->holder) {
        block->holder = held->holder;
        block->layer = held->layer ? held->layer : block->layer;
        block->dtype = held->dtype;
        block->shape = held->shape;
    } else if (held->holder == block->holder && held->address != block->address) {
        block->shape = NULL;
        if (held->layer)
            block->layer = common_path(&reader->log->texts, block->layer, held->layer);
    }
}

static void drop_blocks(struct memory_window *window)
{
    free(window->blocks.items);
    memset(&window->blocks, 0, sizeof window->blocks);
}

/* A first call also has the libraries' trials and lacks the optimizer's state. */
static void keep_window(struct reader *reader, struct memory_window *added)
{
    memory_window_list *windows = &reader->log->windows;
    struct memory_window *least = added;
    size_t count = 0;
    for (size_t i = 0; i < windows->count; i++) {
        struct memory_window *other = &windows->items[i];
        if (other->device != added->device)
            continue;
        if (reader->call && reader->first_call_keys.items[i] == reader->shape_key &&
            !added->is_warm_up && !is_known(added->failed_bytes)) {
            other->is_warm_up = true;
            drop_blocks(other);
        }
        count += other->blocks.count > 0;
        if (other->blocks.count && memory_window_merit(other) < memory_window_merit(least))
            least = other;
    }
    if (count == WINDOWS_WITH_BLOCKS && added->blocks.count)
        drop_blocks(least);
    *ARRAY_PUSH(&reader->first_call_keys) = reader->call ? UNKNOWN : reader->shape_key;
    *ARRAY_PUSH(windows) = *added;
    reader->log->ran_out |= is_known(added->failed_bytes);
    *added = (struct memory_window){0};
}

static void on_end(struct reader *reader, struct fields *fields)
{
    int64_t end_ns = field_number(fields);
    reader->is_open = false;
    ARRAY_EACH (device, &reader->devices) {
        struct memory_window *window = &device->window;
        window->end_ns = end_ns;
        ARRAY_SORT(&window->blocks, compare_addresses);
        ARRAY_EACH (block, &window->blocks) {
            place_block(reader, block);
            window->has_ops |=
                block->op && is_known(block->start_ns) && block->start_phase != PHASE_OPTIMIZER;
            if (block->layer && !is_known(block->end_ns))
                remember_origin(reader, block);
        }
        ARRAY_EACH (held, &reader->held) {
            struct memory_block *block = block_of(window, held);
            if (block)
                label_block(reader, block, held);
        }
        ARRAY_SORT(&window->blocks, compare_starts);
        window->is_warm_up = reader->common.is_warm_up && !is_known(window->failed_bytes);
        if (window->is_warm_up)
            drop_blocks(window);
        keep_window(reader, window);
    }
    forget_window(reader);
}

static void take_line(void *context, struct fields *fields)
{
    struct reader *reader = context;
    if (line_is(fields, "held"))
        on_held(reader, fields);
    else if (line_is(fields, "role"))
        on_role(reader, fields);
    else if (line_is(fields, "phase"))
        on_phase(reader, fields);
    else if (line_is(fields, "window"))
        on_window(reader, fields);
    else if (line_is(fields, "device"))
        field_device(reader, fields);
    else if (line_is(fields, "oom"))
        on_failure(reader, fields);
    else if (line_is(fields, "abandoned"))
        reader->common.is_warm_up = true;
    else if (line_is(fields, "end"))
        on_end(reader, fields);
    else if (reader->devices.count)
        take_device_line(&reader->devices.items[reader->devices.count - 1], fields);
}

bool memory_log_read(struct memory_log *log, const char *folder, int64_t pid,
                     struct timeline *timeline, int64_t *invalid_lines, struct error *error)
{
    static const char *const extensions[] = {"memory", "oom"};
    struct reader reader = {log, timeline, .common = memory_window_unknown()};
    int64_t earlier_invalid_lines = *invalid_lines;
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(extensions); i++) {
        char *path = text_format("%s/%" PRId64 ".%s", folder, pid, extensions[i]);
        ok = lines_read(path, take_line, &reader, invalid_lines, error);
        forget_window(&reader);
        if (strcmp(extensions[i], "oom") == 0)
            log->lost_failure = !log->ran_out && access(path, F_OK) == 0;
        free(path);
    }
    log->is_damaged |= *invalid_lines > earlier_invalid_lines;
    free(reader.first_call_keys.items);
    intern_free(&reader.survivor_keys);
    free(reader.survivors.items);
    free(reader.devices.items);
    free(reader.marks.items);
    free(reader.held.items);
    return ok;
}

void memory_log_store(struct memory_log *log, int64_t rank, struct writer *writer)
{
    ARRAY_EACH (window, &log->windows) {
        window->rank = rank;
        writer_memory_window(writer, window);
    }
    if (log->lost_failure) {
        writer_count(writer, COUNTER_UNREAD_FAILURES, 1);
        writer_note(writer, NOTE_WARNING,
                    "Rank %" PRId64 " ran out of device memory, but the record of what was in "
                    "memory then is cut off or damaged.",
                    rank);
    } else if (log->is_damaged) {
        writer_note(writer, NOTE_WARNING,
                    "On rank %" PRId64 " the record of what is in memory is cut off or damaged, "
                    "so steps or tensors may be missing from it.",
                    rank);
    }
}

void memory_log_free(struct memory_log *log)
{
    memory_windows_free(&log->windows);
    intern_free(&log->texts);
}

bool memory_ran_out(const char *folder)
{
    text_list logs = files_in_folder(folder, "+([0-9]).oom");
    bool found = logs.count > 0;
    text_list_free(&logs);
    return found;
}
