#include "sources/secrets.h"

#include "lib/common/base.h"

#include <ctype.h>

#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ALPHANUMERIC UPPER "abcdefghijklmnopqrstuvwxyz"
#define TOKEN ALPHANUMERIC "_-"
#define MIN_RANDOM_BYTES 16

/* Tokens that announce themselves: a prefix, and then at least so many of these characters. */
static const struct token_form {
    const char *prefix, *alphabet;
    size_t min_len;
    const char *kind;
} forms[] = {
    {"AKIA", UPPER, 16, "an AWS access key"},
    {"ASIA", UPPER, 16, "an AWS access key"},
    {"AIza", TOKEN, 35, "a Google API key"},
    {"ghp_", ALPHANUMERIC, 30, "a GitHub token"},
    {"gho_", ALPHANUMERIC, 30, "a GitHub token"},
    {"ghs_", ALPHANUMERIC, 30, "a GitHub token"},
    {"ghu_", ALPHANUMERIC, 30, "a GitHub token"},
    {"github_pat_", TOKEN, 40, "a GitHub token"},
    {"glpat-", TOKEN, 20, "a GitLab token"},
    {"hf_", ALPHANUMERIC, 34, "a Hugging Face token"},
    {"npm_", ALPHANUMERIC, 36, "an npm token"},
    {"pypi-AgE", TOKEN, 50, "a PyPI token"},
    {"sk-", ALPHANUMERIC, 32, "an API key"},
    {"sk-ant-", TOKEN, 32, "an API key"},
    {"sk-proj-", TOKEN, 32, "an API key"},
    {"sk_live_", ALPHANUMERIC, 20, "a Stripe key"},
    {"xoxb-", TOKEN, 20, "a Slack token"},
    {"xoxp-", TOKEN, 20, "a Slack token"},
    {"eyJhbGciOi", TOKEN ".", 80, "a signed web token"},
};

static const char *find_token(const char *text, const struct token_form *form)
{
    for (const char *at = text; (at = strstr(at, form->prefix)); at++) {
        bool starts_word = at == text || !isalnum((unsigned char)at[-1]);
        if (starts_word && strspn(at + strlen(form->prefix), form->alphabet) >= form->min_len)
            return at;
    }
    return NULL;
}

/* Code that only names the header, to parse keys, has no body of Base64 after it. */
static const char *find_private_key(const char *text)
{
    const size_t body_len = 20, reach = 160;
    for (const char *at = text; (at = strstr(at, "PRIVATE KEY")); at++) {
        const char *rest = at + strlen("PRIVATE KEY");
        if (!str_starts_with(rest, "-----") && !str_starts_with(rest, " BLOCK-----"))
            continue;
        for (size_t i = 0; i < reach && rest[i]; i++) {
            if (strspn(rest + i, ALPHANUMERIC "+/") >= body_len)
                return at;
        }
    }
    return NULL;
}

/* Names and sentences seldom switch between letters and digits, and keys do all the time. */
static bool looks_random(const char *value, size_t len)
{
    size_t n_switches = 0;
    for (size_t i = 0; i < len; i++) {
        if (isspace((unsigned char)value[i]) || value[i] == '{')
            return false;
        n_switches +=
            i > 0 && !isdigit((unsigned char)value[i]) != !isdigit((unsigned char)value[i - 1]);
    }
    return len >= MIN_RANDOM_BYTES && n_switches >= 4;
}

/* NAME = "value", NAME: 'value' and the like, for a name that holds the word. */
static const char *find_assignment(const char *text, const char *word)
{
    for (const char *at = text; (at = strcasestr(at, word));) {
        const char *name_end = at + strspn(at, TOKEN);
        const char *sign = name_end + strspn(name_end, "\"'] \t");
        const char *quote = sign + strspn(sign, ":=> \t");
        bool is_string = quote > sign && (*quote == '"' || *quote == '\'');
        if (is_string && looks_random(quote + 1, strcspn(quote + 1, "\"'\n")))
            return at;
        at = name_end;
    }
    return NULL;
}

/* scheme://user:password@host */
static const char *find_url_password(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://")); at++) {
        const char *colon = at + 3 + strspn(at + 3, TOKEN ".");
        size_t len = *colon == ':' ? strcspn(colon + 1, "@/\"' \n") : 0;
        if (len > 0 && colon[1 + len] == '@' && looks_random(colon + 1, len))
            return at;
    }
    return NULL;
}

static struct secret_find found_at(const char *text, const char *at, const char *kind)
{
    struct secret_find find = {kind, 1};
    for (; text < at; text++)
        find.line += *text == '\n';
    return find;
}

struct secret_find secret_find(const char *text)
{
    static const char *const words[] = {"secret", "passw",   "token",     "api_key",
                                        "apikey", "api-key", "access_key"};
    const char *at = find_private_key(text);
    if (at)
        return found_at(text, at, "a private key");
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        if ((at = find_token(text, &forms[i])))
            return found_at(text, at, forms[i].kind);
    }
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if ((at = find_assignment(text, words[i])))
            return found_at(text, at, "a password or a key");
    }
    at = find_url_password(text);
    return at ? found_at(text, at, "a password in a URL") : (struct secret_find){0};
}
