/* The opcodes of the pickle format, as pickle.c carries them out. */
#pragma once

#include "formats/tree.h"

/* What an opcode does. Those that differ only in the width of their argument share an action. */
typedef enum {
    DO_INVALID,
    DO_UNSUPPORTED,
    DO_NOTHING,
    DO_STOP,
    DO_MARK,
    DO_DISCARD,
    DO_DUPLICATE,
    DO_EMPTY,
    DO_TRUE,
    DO_INTEGER,
    DO_LONG,
    DO_DECIMAL,
    DO_TEXT,
    DO_COLLECT,
    DO_EXTEND,
    DO_PUT,
    DO_MEMOIZE,
    DO_GET,
    DO_GLOBAL,
    DO_STACK_GLOBAL,
    DO_CALL,
    DO_BUILD,
} pickle_action;

enum { TO_MARK = -1 };

typedef struct {
    pickle_action action;
    int width;      /* of the little-endian number that follows the opcode */
    int operands;   /* how many it takes off the stack, or TO_MARK */
    tree_kind kind; /* of what it makes or extends */
} pickle_opcode;

extern const pickle_opcode pickle_opcodes[256];
