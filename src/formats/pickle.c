#include "formats/pickle.h"

#include <string.h>

#include "base/error.h"
#include "formats/extent.h"
#include "formats/pickle_opcodes.h"

typedef enum { GOING, STOPPED, CUT_SHORT, INVALID, UNSUPPORTED, NO_MEMORY } pickle_state;

typedef struct {
    const char *at, *end;
    pool *memory;
    tree_node stack; /* a NULL item is a mark */
    tree_node memo;

    /* Of the current opcode. The operands lie just past the top of the stack. */
    uint64_t number;
    tree_node **operands;
    size_t operand_count;
} pickle_machine;

static const char *take_bytes(pickle_machine *machine, uint64_t length)
{
    if (length > (uint64_t)(machine->end - machine->at))
        return NULL;
    machine->at += length;
    return machine->at - length;
}

static bool take_line(pickle_machine *machine, tree_node *line)
{
    const char *stop = memchr(machine->at, '\n', (size_t)(machine->end - machine->at));
    if (stop == NULL)
        return false;
    *line = (tree_node){TREE_TEXT, .text = machine->at, .count = (uint32_t)(stop - machine->at)};
    machine->at = stop + 1;
    return true;
}

static bool take_operands(pickle_machine *machine, int wanted)
{
    tree_node *stack = &machine->stack;
    size_t count = 0;
    while ((wanted == TO_MARK || count < (size_t)wanted) && count < stack->count &&
           stack->items[stack->count - 1 - count] != NULL)
        count++;
    if (wanted == TO_MARK ? count == stack->count : count < (size_t)wanted)
        return false;
    machine->operands = stack->items + stack->count - count;
    machine->operand_count = count;
    stack->count -= count + (wanted == TO_MARK);
    return true;
}

static tree_node *operand(const pickle_machine *machine, size_t index)
{
    return index < machine->operand_count ? machine->operands[index] : NULL;
}

static tree_node *top(const pickle_machine *machine)
{
    return machine->stack.count > 0 ? machine->stack.items[machine->stack.count - 1] : NULL;
}

static pickle_state append(pickle_machine *machine, tree_node *list, tree_node *item)
{
    return tree_append(machine->memory, list, &item, 1) ? GOING : NO_MEMORY;
}

static pickle_state push_new(pickle_machine *machine, tree_node *node)
{
    return node != NULL ? append(machine, &machine->stack, node) : NO_MEMORY;
}

static pickle_state push_value(pickle_machine *machine, tree_kind kind, int64_t value)
{
    tree_node *node = tree_make(machine->memory, kind);
    if (node != NULL)
        node->integer = value;
    return push_new(machine, node);
}

static pickle_state push_long(pickle_machine *machine)
{
    uint64_t width = machine->number;
    const char *bytes = take_bytes(machine, width);
    if (bytes == NULL)
        return CUT_SHORT;
    if (width > 8)
        return push_value(machine, TREE_NUMBER, 0);
    uint64_t value = little_endian(bytes, width);
    if (width > 0 && width < 8 && (bytes[width - 1] & 0x80) != 0)
        value |= UINT64_MAX << 8 * width;
    return push_value(machine, TREE_INTEGER, (int64_t)value);
}

/* Protocol 1 writes booleans, and integers past 32 bits, as a line of digits. */
static pickle_state push_decimal(pickle_machine *machine)
{
    tree_node line, *number = NULL;
    if (!take_line(machine, &line))
        return CUT_SHORT;
    if (tree_equals(&line, "00") || tree_equals(&line, "01"))
        return push_value(machine, TREE_FLAG, line.text[1] == '1');
    size_t digits = line.count - (line.count > 0 && line.text[line.count - 1] == 'L');
    firstfault_status status = tree_from_json(machine->memory, line.text, digits, &number, NULL);
    return status == FIRSTFAULT_ERR_FORMAT ? INVALID : push_new(machine, number);
}

static pickle_state push_global(pickle_machine *machine, const tree_node *module,
                                const tree_node *name)
{
    if (!tree_has_kind(module, TREE_TEXT) || !tree_has_kind(name, TREE_TEXT))
        return INVALID;
    size_t length = (size_t)module->count + 1 + name->count;
    char *text = pool_take(machine->memory, length, 1);
    if (text == NULL)
        return NO_MEMORY;
    memcpy(text, module->text, module->count);
    text[module->count] = '.';
    memcpy(text + module->count + 1, name->text, name->count);
    return push_new(machine, tree_make_text(machine->memory, TREE_GLOBAL, text, length));
}

static pickle_state push_call(pickle_machine *machine)
{
    tree_node *object = tree_make(machine->memory, TREE_MAP);
    tree_call *call = object != NULL ? pool_take(machine->memory, 1, sizeof *call) : NULL;
    if (call == NULL)
        return NO_MEMORY;
    bool persistent = machine->operand_count == 1;
    call->callable = persistent ? NULL : operand(machine, 0);
    call->arguments = operand(machine, persistent ? 0 : 1);
    call->state = operand(machine, 2);
    object->call = call;
    return push_new(machine, object);
}

static pickle_state extend(pickle_machine *machine, tree_node *target, tree_kind kind)
{
    if (target != NULL && target->call != NULL && target->count == 0)
        target->kind = kind;
    if (!tree_has_kind(target, kind) || (kind == TREE_MAP && machine->operand_count % 2 != 0))
        return INVALID;
    return tree_append(machine->memory, target, machine->operands, machine->operand_count)
               ? GOING
               : NO_MEMORY;
}

static pickle_state collect(pickle_machine *machine, tree_kind kind)
{
    tree_node *node = tree_make(machine->memory, kind);
    pickle_state state = node != NULL ? extend(machine, node, kind) : NO_MEMORY;
    return state == GOING ? push_new(machine, node) : state;
}

static pickle_state remember(pickle_machine *machine, uint64_t index)
{
    enum { WIDEST_GAP = 1 << 16 }; /* picklers count up, so a leap is damage */
    tree_node *memo = &machine->memo;
    if (top(machine) == NULL || index > (uint64_t)memo->count + WIDEST_GAP)
        return INVALID;
    while (memo->count <= index)
        if (append(machine, memo, NULL) != GOING)
            return NO_MEMORY;
    memo->items[index] = top(machine);
    return GOING;
}

static pickle_state push_again(pickle_machine *machine, tree_node *node)
{
    return node != NULL ? push_new(machine, node) : INVALID;
}

static pickle_state perform(pickle_machine *machine, const pickle_opcode *opcode)
{
    uint64_t number = machine->number;
    tree_node module, name;
    const char *text;
    switch (opcode->action) {
    case DO_NOTHING:
    case DO_DISCARD:
        return GOING;
    case DO_STOP:
        return STOPPED;
    case DO_MARK:
        return append(machine, &machine->stack, NULL);
    case DO_DUPLICATE:
        return push_again(machine, top(machine));
    case DO_EMPTY:
        return push_new(machine, tree_make(machine->memory, opcode->kind));
    case DO_TRUE:
        return push_value(machine, TREE_FLAG, 1);
    case DO_INTEGER:
        return push_value(machine, TREE_INTEGER, (int32_t)(uint32_t)number);
    case DO_LONG:
        return push_long(machine);
    case DO_DECIMAL:
        return push_decimal(machine);
    case DO_TEXT:
        if ((text = take_bytes(machine, number)) == NULL)
            return CUT_SHORT;
        return push_new(machine, tree_make_text(machine->memory, opcode->kind, text, number));
    case DO_COLLECT:
        return collect(machine, opcode->kind);
    case DO_EXTEND:
        return extend(machine, top(machine), opcode->kind);
    case DO_PUT:
        return remember(machine, number);
    case DO_MEMOIZE:
        return remember(machine, machine->memo.count);
    case DO_GET:
        return push_again(machine, tree_item(&machine->memo, number));
    case DO_GLOBAL:
        if (!take_line(machine, &module) || !take_line(machine, &name))
            return CUT_SHORT;
        return push_global(machine, &module, &name);
    case DO_STACK_GLOBAL:
        return push_global(machine, operand(machine, 0), operand(machine, 1));
    case DO_CALL:
        return push_call(machine);
    case DO_BUILD:
        if (top(machine) != NULL && top(machine)->call != NULL)
            top(machine)->call->state = operand(machine, 0);
        return top(machine) != NULL ? GOING : INVALID;
    default:
        return opcode->action == DO_UNSUPPORTED ? UNSUPPORTED : INVALID;
    }
}

static pickle_state step(pickle_machine *machine)
{
    const char *code = take_bytes(machine, 1);
    if (code == NULL)
        return CUT_SHORT;
    const pickle_opcode *opcode = &pickle_opcodes[(unsigned char)*code];
    const char *argument = take_bytes(machine, (uint64_t)opcode->width);
    if (argument == NULL)
        return CUT_SHORT;
    machine->number = little_endian(argument, (size_t)opcode->width);
    if (opcode->operands != 0 && !take_operands(machine, opcode->operands))
        return INVALID;
    return perform(machine, opcode);
}

firstfault_status pickle_read(pool *memory, const void *bytes, size_t length, pickle_result *out,
                              firstfault_error *err)
{
    const char *start = bytes, *current = start;
    pickle_machine machine = {start, start + length, memory, .memo.kind = TREE_LIST};
    pickle_state state = GOING;
    while (state == GOING) {
        current = machine.at;
        state = step(&machine);
    }
    out->cut_short = state == CUT_SHORT;
    if (state == NO_MEMORY)
        return pool_failure(memory, "the pickle", err);
    if (state == CUT_SHORT)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "the pickle is cut short");
    if (state != STOPPED)
        return error_set(err, state == INVALID ? FIRSTFAULT_ERR_FORMAT : FIRSTFAULT_ERR_UNSUPPORTED,
                         NULL, "the pickle has an %s opcode, 0x%02x, at byte %zu",
                         state == INVALID ? "invalid" : "unsupported", (unsigned char)*current,
                         (size_t)(current - start));
    out->root = operand(&machine, 0);
    out->length = (size_t)(machine.at - start);
    return FIRSTFAULT_OK;
}
