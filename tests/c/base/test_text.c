#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "support/testing.h"

typedef struct {
    const char *name, *given, *want;
} row;

static void cleaning_leaves_one_safe_line(void **unused)
{
    (void)unused;
    static const row rows[] = {
        {"plain text", "naïve 損失 🔥", "naïve 損失 🔥"},
        {"line ends and tabs", "a\tb\r\nc", "a b  c"},
        {"an escape sequence", "\x1b]0;title\x07", "?]0;title?"},
        {"an 8-bit control", "\xc2\x9b[2J", "?[2J"},
        {"a lone continuation byte", "a\x80z", "a?z"},
        {"an overlong slash", "\xc0\xaf", "??"},
        {"a surrogate", "\xed\xa0\x80", "???"},
        {"a character cut short", "ok\xe2\x82", "ok??"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char got[64];
        text_clean(got, sizeof got, rows[i].given, strlen(rows[i].given));
        if (strcmp(got, rows[i].want) != 0)
            fail_msg("%s: got '%s'", rows[i].name, got);
    }
}

static void cleaning_cuts_between_characters(void **unused)
{
    (void)unused;
    char got[5];
    assert_int_equal(text_clean(got, sizeof got, "ab損", 5), 2);
    assert_string_equal(got, "ab");
}

static void credentials_are_masked(void **unused)
{
    (void)unused;
    static const row rows[] = {
        {"a variable", "HF_TOKEN=abc python x.py", "HF_TOKEN=*** python x.py"},
        {"an option", "--api-key abc --lr 1", "--api-key *** --lr 1"},
        {"an option with =", "--hub_token=abc", "--hub_token=***"},
        {"a quoted value", "password='a b' next", "password='***' next"},
        {"an argument list", "['--password', 'abc', '-v']", "['--password', '***', '-v']"},
        {"a dictionary", "{'WANDB_API_KEY': 'abc'}", "{'WANDB_API_KEY': '***'}"},
        {"a URL", "s3://me:abc@host/x?token=de&a=1", "s3://me:***@host/x?token=**&a=1"},
        {"a header", "Authorization: Bearer abc", "Authorization: Bearer ***"},
        {"an issued token", "use hf_aaaabbbbccccdddd.", "use *******************."},
        {"a count of tokens", "--max-tokens 512 tokens=3", "--max-tokens 512 tokens=3"},
        {"prose", "unexpected token: foo", "unexpected token: foo"},
        {"a flag", "--use-token --lr 1", "--use-token --lr 1"},
        {"a function", "in hf_hub_download_with_retry", "in hf_hub_download_with_retry"},
        {"a port", "tcp://node-a:29500", "tcp://node-a:29500"},
        {"a value that is missing", "TOKEN=", "TOKEN="},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char got[64];
        snprintf(got, sizeof got, "%s", rows[i].given);
        text_redact(got);
        if (strcmp(got, rows[i].want) != 0)
            fail_msg("%s: got '%s'", rows[i].name, got);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleaning_leaves_one_safe_line),
        cmocka_unit_test(cleaning_cuts_between_characters),
        cmocka_unit_test(credentials_are_masked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
