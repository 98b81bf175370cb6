/* Matching: precedence, captures, templates, limits, threads and failed allocations. */
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "rules/explain.h"
#include "rules/rule.h"
#include "rules/xid.h"
#include "support/testing.h"

static const char site_rules[] =
    "schema: 1\n"
    "rules:\n"
    "  - id: site.quota\n"
    "    cause: host.io\n"
    "    anchors: No space left\n"
    "    pattern: 'rank (?<rank>\\d+)(?: on (?<host>\\S+))?(?: step (?<step>\\d+))?:'\n"
    "    unless: scratch\n"
    "    summary: ['{host} is {{full}}', 'rank {rank} is full']\n"
    "    advice: ['Call about {host}.', Wait.]\n"
    "  - id: site.slow\n"
    "    cause: app.crash\n"
    "    anchors: backtrack\n"
    "    pattern: '^(?:a|aa)+$'\n"
    "  - id: site.frames\n"
    "    event: seen\n"
    "    anchors: in context\n"
    "    within: 'exit (?<code>-?\\d+)'\n";

typedef struct {
    rule_set *rules;
    rule_matcher *matcher;
} fixture;

static firstfault_status open_fixture(fixture *out)
{
    static const char *path;
    if (path == NULL)
        path = scratch_file("site.yaml", site_rules, strlen(site_rules));
    firstfault_status status = rules_load(&path, 1, &out->rules, NULL);
    return status == FIRSTFAULT_OK ? rule_matcher_create(out->rules, &out->matcher, NULL) : status;
}

static void close_fixture(const fixture *in)
{
    rule_matcher_destroy(in->matcher);
    rules_destroy(in->rules);
}

static fixture shared;

static int set_up(void **unused)
{
    (void)unused;
    return open_fixture(&shared) != FIRSTFAULT_OK;
}

static int tear_down(void **unused)
{
    (void)unused;
    close_fixture(&shared);
    return 0;
}

static const rule_match *match(const char *text)
{
    rule_line line = rule_example_line(text);
    const rule_match *found = NULL;
    assert_int_equal(rules_match(shared.matcher, &line, &found, NULL), FIRSTFAULT_OK);
    assert_int_equal(rules_describe(shared.matcher, NULL), FIRSTFAULT_OK);
    return found;
}

static void captures_fill_the_finding_and_its_sentences(void **unused)
{
    (void)unused;
    const finding *found = &match("rank 3 on gpu07 step 12: NO SPACE LEFT on device")->found;
    assert_string_equal(found->rule, "site.quota");
    assert_int_equal(found->rank, 3);
    assert_int_equal(found->step, 12);
    assert_string_equal(found->host, "gpu07");
    assert_string_equal(found->summary, "gpu07 is {full}");
    assert_string_equal(found->advice[0], "Call about gpu07.");
    assert_string_equal(found->advice[1], "Wait.");
    assert_null(found->advice[2]);
}

static void a_sentence_whose_value_is_missing_is_left_out(void **unused)
{
    (void)unused;
    const finding *found = &match("rank 99999999999: No space left on device")->found;
    assert_int_equal(found->rank, -1);
    assert_null(found->host);
    assert_string_equal(found->summary, "rank 99999999999 is full");
    assert_string_equal(found->advice[0], "Wait.");
    assert_null(found->advice[1]);
}

static void a_line_that_a_users_rule_refuses_goes_on_to_the_built_in_ones(void **unused)
{
    (void)unused;
    assert_int_equal(match("rank 3: No space left on device: 'scratch'")->found.cause,
                     CAUSE_HOST_DISK_FULL);
}

static void within_reads_the_lines_before(void **unused)
{
    (void)unused;
    assert_null(match("exit -9 in context"));
    const rule_match *found = match("exit -9\nin context");
    int64_t code = 0;
    assert_false(found->has_finding);
    assert_string_equal(found->event, "seen");
    assert_true(rule_capture_number(shared.matcher, "code", &code));
    assert_int_equal(code, -9);
}

static void a_message_is_found_in_the_middle_of_a_huge_line(void **unused)
{
    (void)unused;
    static const char message[] = " rank 5: No space left ";
    static char line[1 << 20];
    memset(line, 'x', sizeof line - 1);
    memcpy(line + sizeof line / 2, message, sizeof message - 1);
    assert_int_equal(match(line)->found.rank, 5);
}

static void a_pattern_that_explodes_does_not_match(void **unused)
{
    (void)unused;
    char line[400] = {0};
    memset(line, 'a', 300);
    memcpy(line + 300, " backtrack", sizeof " backtrack");
    assert_null(match(line));
}

static void find_points_into_the_first_line_that_can_match(void **unused)
{
    (void)unused;
    const char *block = "step 1\nstep 2 backtrack\nNo space left\n";
    assert_int_equal(rules_find(shared.rules, block, strlen(block)), strlen("step 1\nstep 2 "));
    assert_int_equal(rules_find(shared.rules, block, 20), 20);
}

static void an_xid_is_blamed_on_hardware_only_when_it_is_fatal_hardware(void **unused)
{
    (void)unused;
    assert_int_equal(xid_finding(79, NULL, 0).strength, STRENGTH_DECISIVE);
    assert_int_equal(xid_finding(31, NULL, 0).cause, CAUSE_CUDA_ILLEGAL_ACCESS);
    assert_int_equal(xid_finding(45, NULL, 0).role, ROLE_HARMLESS);
    assert_int_equal(xid_finding(63, NULL, 0).role, ROLE_WARNING);
    assert_int_equal(xid_finding(999, NULL, 0).role, ROLE_WARNING);
    assert_int_equal(xid_finding(149, "Fatal", 5).role, ROLE_CAUSE);
    assert_int_equal(xid_finding(149, "Nonfatal", 8).role, ROLE_WARNING);
}

static void match_every_example(void *context, size_t index, unsigned worker)
{
    (void)index, (void)worker;
    const rule_set *set = ((const fixture *)context)->rules;
    rule_matcher *matcher = NULL;
    bool sound = rule_matcher_create(set, &matcher, NULL) == FIRSTFAULT_OK;
    for (size_t i = 0; sound && i < set->rules.count; i++) {
        if (set->rules.items[i].examples.count == 0)
            continue;
        rule_line line =
            rule_example_line(rule_text_at(set, set->rules.items[i].examples, 0)->text);
        bool matched = false;
        sound = rule_try(matcher, i, &line, &matched, NULL) == FIRSTFAULT_OK && matched;
    }
    rule_matcher_destroy(matcher);
    if (!sound)
        abort(); /* cmocka's assertions belong to the main thread */
}

static void threads_may_race_to_compile_the_patterns(void **unused)
{
    (void)unused;
    fixture fresh = {0};
    assert_int_equal(open_fixture(&fresh), FIRSTFAULT_OK);
    parallel_for(4, 4, match_every_example, &fresh);
    close_fixture(&fresh);
}

/* The built-in rules go through the same code, at a thousand times the allocations. */
static firstfault_status parse_match_and_explain(void *unused)
{
    (void)unused;
    fixture own = {.rules = calloc(1, sizeof(rule_set))};
    rule_line line = rule_example_line("rank 3 on gpu07: No space left");
    const rule_match *found = NULL;
    buffer text = {0};
    firstfault_status status =
        own.rules == NULL ? FIRSTFAULT_ERR_MEMORY
                          : rule_file_parse(own.rules, "a", site_rules, strlen(site_rules), NULL);
    status = status ? status : rules_index(own.rules, NULL);
    status = status ? status : rules_check(own.rules, own.rules->rules.count, NULL);
    status = status ? status : rule_matcher_create(own.rules, &own.matcher, NULL);
    status = status ? status : rules_match(own.matcher, &line, &found, NULL);
    status = status ? status : rules_describe(own.matcher, NULL);
    status = status ? status : explain_word("46", &text, NULL);
    buffer_free(&text);
    close_fixture(&own);
    return status;
}

static void every_failed_allocation_is_reported(void **unused)
{
    (void)unused;
    fail_each_allocation(parse_match_and_explain, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(captures_fill_the_finding_and_its_sentences),
        cmocka_unit_test(a_sentence_whose_value_is_missing_is_left_out),
        cmocka_unit_test(a_line_that_a_users_rule_refuses_goes_on_to_the_built_in_ones),
        cmocka_unit_test(within_reads_the_lines_before),
        cmocka_unit_test(a_message_is_found_in_the_middle_of_a_huge_line),
        cmocka_unit_test(a_pattern_that_explodes_does_not_match),
        cmocka_unit_test(find_points_into_the_first_line_that_can_match),
        cmocka_unit_test(an_xid_is_blamed_on_hardware_only_when_it_is_fatal_hardware),
        cmocka_unit_test(threads_may_race_to_compile_the_patterns),
        cmocka_unit_test(every_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
