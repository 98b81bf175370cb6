#include "supervise/secrets.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/text.h"

enum { SHORTEST_SECRET = 6 }; /* a shorter value, such as "1" or "true", would mask other text */

static void collect_masked(const char *plain, const char *masked, string_list *secrets)
{
    for (size_t start = 0; masked[start] != '\0';) {
        size_t length = strspn(masked + start, "*");
        bool changed = strncmp(plain + start, masked + start, length) != 0;
        char *secret = changed && length >= SHORTEST_SECRET ? strndup(plain + start, length) : NULL;
        if (secret != NULL && !string_list_has(secrets, secret))
            string_list_add(secrets, secret);
        free(secret);
        start += length > 0 ? length : 1;
    }
}

/* Whether text_redact would mask what follows `name`, as it does after --token or HF_TOKEN. */
static bool names_a_secret(const char *name, size_t length)
{
    buffer probe = {0};
    buffer_printf(&probe, "%.*s=x", (int)length, name);
    if (!probe.failed)
        text_redact(probe.data);
    bool secret = text_ends_with(buffer_text(&probe), "=*");
    buffer_free(&probe);
    return secret;
}

bool secrets_is_option(const char *word)
{
    return word[0] == '-' && strchr(word, '=') == NULL && names_a_secret(word, strlen(word));
}

void secrets_collect(char *const *words, string_list *secrets)
{
    for (; *words != NULL; words++) {
        const char *word = *words, *end = strchrnul(word, '=');
        const char *value = *end == '=' ? end + 1 : word[0] == '-' ? words[1] : NULL;
        if (value != NULL && strlen(value) >= SHORTEST_SECRET && !text_starts_with(value, "--") &&
            names_a_secret(word, (size_t)(end - word)))
            string_list_add(secrets, value); /* whole, though it may hold spaces */
        char *masked = strdup(word);
        if (masked != NULL) {
            text_redact(masked);
            collect_masked(word, masked, secrets);
        }
        free(masked);
    }
}

void secrets_mask(const string_list *secrets, char *text)
{
    for (size_t i = 0; text != NULL && i < secrets->count; i++) {
        size_t length = strlen(secrets->items[i]);
        for (char *at = text; (at = strstr(at, secrets->items[i])) != NULL; at += length)
            memset(at, '*', length);
    }
}

void secrets_mask_findings(const string_list *secrets, finding_list *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        const finding *item = &findings->items[i];
        /* A list's findings own their strings. */
        secrets_mask(secrets, (char *)item->text);
        secrets_mask(secrets, (char *)item->summary);
        secrets_mask(secrets, (char *)item->layer);
        for (size_t a = 0; a < FINDING_MAX_ADVICE; a++)
            secrets_mask(secrets, (char *)item->advice[a]);
    }
}
