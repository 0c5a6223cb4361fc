// A pickle is a program for a stack machine. Python's `pickletools` module documents the opcodes.
#include "formats/pickle.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include <algorithm>

// clang-format off
enum Opcode : uint8_t {
    MARK = '(', STOP = '.', POP = '0', POP_MARK = '1', DUP = '2', PROTO = 0x80, FRAME = 0x95,
    BINGET = 'h', LONG_BINGET = 'j', BINPUT = 'q', LONG_BINPUT = 'r', MEMOIZE = 0x94,
    NONE = 'N', NEWTRUE = 0x88, NEWFALSE = 0x89, BINFLOAT = 'G',
    BININT = 'J', BININT1 = 'K', BININT2 = 'M', LONG1 = 0x8a, LONG4 = 0x8b,
    BINUNICODE = 'X', SHORT_BINUNICODE = 0x8c, BINBYTES = 'B', SHORT_BINBYTES = 'C', BYTEARRAY8 = 0x96,
    EMPTY_TUPLE = ')', TUPLE = 't', TUPLE1 = 0x85, TUPLE2 = 0x86, TUPLE3 = 0x87,
    EMPTY_LIST = ']', APPEND = 'a', APPENDS = 'e', EMPTY_SET = 0x8f, ADDITEMS = 0x90, FROZENSET = 0x91,
    EMPTY_DICT = '}', SETITEM = 's', SETITEMS = 'u',
    GLOBAL = 'c', STACK_GLOBAL = 0x93, REDUCE = 'R', NEWOBJ = 0x81, NEWOBJ_EX = 0x92, BUILD = 'b', BINPERSID = 'Q',
};
// clang-format on

constexpr size_t MAX_GLOBAL_BYTES = 256;

struct Machine {
    const uint8_t *start, *at, *end;
    const char *file;
    Arena *arena;
    Error *err;
    Pickle **stack, **memo;
    int height, memo_count, pushes;
    int marks[PICKLE_MAX_DEPTH + 1], depth;  // marks[depth] is the height below which nothing can be popped
};

static bool damaged(const Machine *m, const char *cause)
{
    return fail(m->err, "%s is damaged: its pickle %s at byte %zu; get the file again", m->file, cause,
                (size_t)(m->at - m->start));
}

// ---------------------------------------------------------------- an opcode's arguments

// Null if the pickle ends before.
static const uint8_t *take_bytes(Machine *m, uint64_t count)
{
    if (count > (uint64_t)(m->end - m->at)) return damaged(m, "breaks off"), nullptr;
    m->at += count;
    return m->at - count;
}

static bool take_unsigned(Machine *m, int bytes, uint64_t *value)
{
    const uint8_t *digits = take_bytes(m, bytes);
    *value = 0;
    for (int i = 0; digits && i < bytes; i++) *value |= (uint64_t)digits[i] << 8 * i;
    return digits;
}

static const char *take_line(Machine *m)
{
    size_t length = std::find(m->at, m->end, '\n') - m->at;
    const uint8_t *line = take_bytes(m, length + 1);
    return line ? arena_printf(m->arena, m->err, "%.*s", (int)length, (const char *)line) : nullptr;
}

// ---------------------------------------------------------------- the stack and the memo

static bool push(Machine *m, Pickle *value)
{
    if (m->pushes++ == PICKLE_MAX_OBJECTS)
        return fail(m->err, "%s holds more than the limit of %d objects", m->file, PICKLE_MAX_OBJECTS);
    m->stack[m->height++] = value;
    return true;
}

static Pickle *push_new(Machine *m, PickleKind kind)
{
    Pickle *value = ARENA_NEW(m->arena, Pickle, 1, m->err);
    if (!value || !push(m, value)) return nullptr;
    value->kind = kind;
    return value;
}

// The top `count` values, which last until the next push; null if there are fewer.
static Pickle **peek(Machine *m, int count)
{
    if (m->height - m->marks[m->depth] < count) return damaged(m, "lacks a value"), nullptr;
    return m->stack + m->height - count;
}

static Pickle **pop(Machine *m, int count)
{
    Pickle **values = peek(m, count);
    if (values) m->height -= count;
    return values;
}

static bool set_mark(Machine *m)
{
    if (m->depth == PICKLE_MAX_DEPTH)
        return fail(m->err, "%s nests its objects deeper than the limit of %d", m->file, PICKLE_MAX_DEPTH);
    m->marks[++m->depth] = m->height;
    return true;
}

// Removes the last mark and returns the number of values above it; -1 without one.
static int remove_mark(Machine *m)
{
    if (m->depth == 0) return damaged(m, "lacks a mark"), -1;
    return m->height - m->marks[m->depth--];
}

// Python numbers the memo's entries in the order in which it makes them.
static bool memo_put(Machine *m, uint64_t index)
{
    Pickle **top = peek(m, 1);
    if (!top) return false;
    if (index > (uint64_t)m->memo_count || index >= (uint64_t)m->pushes) return damaged(m, "skips a reference");
    m->memo[index] = *top;
    m->memo_count += index == (uint64_t)m->memo_count;
    return true;
}

static bool memo_get(Machine *m, uint64_t index)
{
    return index < (uint64_t)m->memo_count ? push(m, m->memo[index]) : damaged(m, "refers to nothing");
}

// ---------------------------------------------------------------- values

static bool push_int(Machine *m, int64_t integer)
{
    Pickle *value = push_new(m, PICKLE_INT);
    if (value) value->integer = integer;
    return value;
}

static bool push_signed(Machine *m, uint64_t bytes)
{
    if (bytes > sizeof(int64_t)) return take_bytes(m, bytes) && push_new(m, PICKLE_OTHER);
    uint64_t bits, sign = bytes ? (uint64_t)1 << (8 * bytes - 1) : 0;
    return take_unsigned(m, (int)bytes, &bits) && push_int(m, (int64_t)((bits ^ sign) - sign));
}

static bool push_float(Machine *m, uint64_t big_endian)
{
    uint64_t bits = __builtin_bswap64(big_endian);
    Pickle *value = push_new(m, PICKLE_FLOAT);
    if (value) memcpy(&value->real, &bits, sizeof bits);
    return value;
}

static bool push_text(Machine *m, uint64_t length)
{
    const uint8_t *bytes = take_bytes(m, length);
    if (!bytes) return false;
    if (memchr(bytes, 0, length)) return push_new(m, PICKLE_OTHER);
    char *text = ARENA_NEW(m->arena, char, length + 1, m->err);
    Pickle *value = text ? push_new(m, PICKLE_TEXT) : nullptr;
    if (value) value->text = (const char *)memcpy(text, bytes, length);
    return value;
}

static bool push_global(Machine *m, const char *module, const char *name)
{
    if (!module || !name) return false;
    if (strnlen(module, MAX_GLOBAL_BYTES) + strnlen(name, MAX_GLOBAL_BYTES) >= MAX_GLOBAL_BYTES)
        return damaged(m, "has an overlong name of a class");
    const char *text = arena_printf(m->arena, m->err, "%s.%s", module, name);
    Pickle *value = text ? push_new(m, PICKLE_GLOBAL) : nullptr;
    if (value) value->text = text;
    return value;
}

static bool append(Machine *m, Pickle *container, Pickle *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        container->items = ARENA_GROW(m->arena, const Pickle *, container->items, container->count, m->err);
        if (!container->items) return false;
        container->items[container->count++] = values[i];
    }
    return true;
}

// These two take the top `count` values, and fail for a negative count.
static bool push_tuple(Machine *m, int count)
{
    Pickle **values = count < 0 ? nullptr : pop(m, count);
    Pickle *tuple = values ? ARENA_NEW(m->arena, Pickle, 1, m->err) : nullptr;
    if (tuple) tuple->kind = PICKLE_LIST;
    return tuple && append(m, tuple, values, count) && push(m, tuple);
}

static bool fill_container(Machine *m, PickleKind kind, int count)
{
    Pickle **values = count < 0 ? nullptr : pop(m, count), **container = values ? peek(m, 1) : nullptr;
    if (!container) return false;
    if ((*container)->kind == PICKLE_OBJECT) return true;  // of a class derived from list or dict
    if ((*container)->kind != kind || (kind == PICKLE_DICT && count % 2)) return damaged(m, "misplaces a value");
    return append(m, *container, values, count);
}

// Records a call. The stack has what is called, its arguments, and for a `count` of 3 its keywords.
static bool push_object(Machine *m, int count)
{
    Pickle **call = pop(m, count);
    if (!call) return false;
    const char *name = call[0]->kind == PICKLE_GLOBAL ? call[0]->text : "";
    const Pickle *arguments = call[1];
    if (strcmp(name, "collections.OrderedDict") == 0 && arguments->count == 0) return push_new(m, PICKLE_DICT);
    Pickle *object = push_new(m, PICKLE_OBJECT);
    if (object) object->text = name, object->arguments = arguments;
    return object;
}

static bool push_persistent(Machine *m)
{
    Pickle **top = pop(m, 1);
    const Pickle *id = top ? *top : nullptr;
    Pickle *reference = id ? push_new(m, PICKLE_PERSISTENT) : nullptr;
    if (reference) reference->arguments = id;
    return reference;
}

static bool set_state(Machine *m)
{
    Pickle **values = peek(m, 2);
    if (values) values[0]->state = values[1];
    return values && pop(m, 1);
}

static bool execute(Machine *m, uint8_t opcode)
{
    uint64_t n;
    Pickle **top;
    switch (opcode) {
    case PROTO: return take_bytes(m, 1);
    case FRAME: return take_bytes(m, 8);
    case MARK: return set_mark(m);
    case POP: return pop(m, 1);
    case POP_MARK: return push_tuple(m, remove_mark(m)) && pop(m, 1);
    case DUP: return (top = peek(m, 1)) && push(m, *top);

    case BINGET:
    case LONG_BINGET: return take_unsigned(m, opcode == BINGET ? 1 : 4, &n) && memo_get(m, n);
    case BINPUT:
    case LONG_BINPUT: return take_unsigned(m, opcode == BINPUT ? 1 : 4, &n) && memo_put(m, n);
    case MEMOIZE: return memo_put(m, m->memo_count);

    case NONE: return push_new(m, PICKLE_NONE);
    case NEWFALSE:
    case NEWTRUE: return push_int(m, opcode == NEWTRUE);
    case BININT1:
    case BININT2: return take_unsigned(m, opcode == BININT1 ? 1 : 2, &n) && push_int(m, (int64_t)n);
    case BININT: return push_signed(m, 4);
    case LONG1:
    case LONG4: return take_unsigned(m, opcode == LONG1 ? 1 : 4, &n) && push_signed(m, n);
    case BINFLOAT: return take_unsigned(m, 8, &n) && push_float(m, n);
    case SHORT_BINUNICODE:
    case BINUNICODE: return take_unsigned(m, opcode == BINUNICODE ? 4 : 1, &n) && push_text(m, n);
    case SHORT_BINBYTES: return take_unsigned(m, 1, &n) && take_bytes(m, n) && push_new(m, PICKLE_OTHER);
    case BINBYTES:
    case BYTEARRAY8:
        return take_unsigned(m, opcode == BINBYTES ? 4 : 8, &n) && take_bytes(m, n) && push_new(m, PICKLE_OTHER);

    case EMPTY_TUPLE:
    case EMPTY_LIST:
    case EMPTY_SET: return push_new(m, PICKLE_LIST);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3: return push_tuple(m, opcode - TUPLE1 + 1);
    case TUPLE:
    case FROZENSET: return push_tuple(m, remove_mark(m));
    case APPEND: return fill_container(m, PICKLE_LIST, 1);
    case APPENDS:
    case ADDITEMS: return fill_container(m, PICKLE_LIST, remove_mark(m));
    case EMPTY_DICT: return push_new(m, PICKLE_DICT);
    case SETITEM: return fill_container(m, PICKLE_DICT, 2);
    case SETITEMS: return fill_container(m, PICKLE_DICT, remove_mark(m));

    case GLOBAL: {
        const char *module = take_line(m);
        return module && push_global(m, module, take_line(m));
    }
    case STACK_GLOBAL: return (top = pop(m, 2)) && push_global(m, pickle_text(top[0]), pickle_text(top[1]));
    case REDUCE:
    case NEWOBJ: return push_object(m, 2);
    case NEWOBJ_EX: return push_object(m, 3);
    case BUILD: return set_state(m);
    case BINPERSID: return push_persistent(m);
    default: return damaged(m, "has an unknown opcode");
    }
}

const Pickle *pickle_read(const void *bytes, size_t size, const char *file, Arena *arena, Error *err)
{
    Machine m = {};
    m.start = m.at = (const uint8_t *)bytes;
    m.end = m.start + size;
    m.file = file, m.arena = arena, m.err = err;
    size_t max_pushes = std::min<size_t>(size, PICKLE_MAX_OBJECTS);  // an opcode pushes once at most
    if (!(m.stack = ARENA_NEW(arena, Pickle *, 2 * max_pushes, err))) return nullptr;
    m.memo = m.stack + max_pushes;
    while (const uint8_t *opcode = take_bytes(&m, 1)) {
        if (*opcode == STOP) return peek(&m, 1) ? m.stack[m.height - 1] : nullptr;
        if (!execute(&m, *opcode)) break;
    }
    return nullptr;
}

// ---------------------------------------------------------------- looking at values

const Pickle *pickle_get(const Pickle *value, const char *key)
{
    const Pickle *dict = pickle_is(value, PICKLE_OBJECT) ? value->state : value;
    if (!pickle_is(dict, PICKLE_DICT)) return nullptr;
    for (int i = dict->count - 2; i >= 0; i -= 2)
        if (strcmp(pickle_text(dict->items[i]), key) == 0)
            return dict->items[i + 1]->kind == PICKLE_NONE ? nullptr : dict->items[i + 1];
    return nullptr;
}

const Pickle *pickle_item(const Pickle *list, int index)
{
    return pickle_is(list, PICKLE_LIST) && index >= 0 && index < list->count ? list->items[index] : nullptr;
}

int pickle_length(const Pickle *value)
{
    return pickle_is(value, PICKLE_LIST) ? value->count : pickle_is(value, PICKLE_DICT) ? value->count / 2 : 0;
}

int pickle_natural(const Pickle *value)
{
    return pickle_is(value, PICKLE_INT) && value->integer >= 0 && value->integer <= INT_MAX ? (int)value->integer : -1;
}

double pickle_number(const Pickle *value)
{
    return pickle_is(value, PICKLE_INT) ? (double)value->integer : pickle_is(value, PICKLE_FLOAT) ? value->real : NAN;
}

const char *pickle_text(const Pickle *value)
{
    return pickle_is(value, PICKLE_TEXT) ? value->text : "";
}

const char *pickle_class_path(const Pickle *object)
{
    return pickle_is(object, PICKLE_OBJECT) ? object->text : "";
}

const char *pickle_class(const Pickle *object)
{
    const char *path = pickle_class_path(object), *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}
