/* No language is parsed. The text is cut into runs of the characters that names and keys are made
 * of, and a run is a secret if it has a known prefix, or is random with a telling word near it.
 * Passwords that people chose are not random, so those must directly follow their name. */
#include "sources/secrets.h"

#include "lib/prompt/text.h"

#include <ctype.h>
#include <strings.h>

#define HEX "0123456789abcdef"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ALPHANUMERIC UPPER "abcdefghijklmnopqrstuvwxyz"
#define TOKEN ALPHANUMERIC "_-"
#define QUOTES "\"'`"

#define MIN_KEY_BYTES 16
#define MIN_PASSWORD_BYTES 6
#define MAX_PASSWORD_BYTES 128
/* How far from a value its name may stand. */
#define NEAR_BYTES 160
#define NEAR_WORDS 8
/* "key" means many things, and a line's break often ends a statement. */
#define CLOSE_WORDS 4

/* Tokens that announce themselves: a prefix, and then at least so many of these characters. */
static const struct token_form {
    const char *prefixes, *alphabet;
    size_t min_len;
    const char *kind;
} forms[] = {
    {"AKIA ASIA", UPPER, 16, "an AWS access key"},
    {"AIza ya29.", TOKEN, 35, "a Google API key"},
    {"GOCSPX-", TOKEN, 28, "a Google client secret"},
    {"ghp_ gho_ ghs_ ghu_ ghr_", ALPHANUMERIC, 30, "a GitHub token"},
    {"github_pat_", TOKEN, 40, "a GitHub token"},
    {"glpat- gldt- glrt- glptt-", TOKEN, 20, "a GitLab token"},
    {"hf_", ALPHANUMERIC, 34, "a Hugging Face token"},
    {"npm_", ALPHANUMERIC, 36, "an npm token"},
    {"pypi-AgE dckr_pat_", TOKEN, 24, "a registry's token"},
    {"sk- gsk_ xai- pplx- r8_ lin_api_ glsa_", ALPHANUMERIC, 32, "an API key"},
    {"sk-ant- sk-proj- sk-svcacct- sk-or- hvs. ATATT3", TOKEN, 32, "an API key"},
    {"dapi dop_v1_ shpat_ shpss_ rubygems_", HEX, 32, "an API key"},
    {"SG.", TOKEN ".", 66, "a SendGrid key"},
    {"sk_live_ rk_live_ sk_test_ whsec_", ALPHANUMERIC, 20, "a Stripe key"},
    {"xoxa- xoxb- xoxp- xoxr- xoxs- xapp-", TOKEN, 20, "a Slack token"},
    {"hooks.slack.com/services/ discord.com/api/webhooks/", TOKEN "/", 43, "a webhook's address"},
    {"eyJhbGciOi eyJ0eXAiOi eyJraWQiOi", TOKEN ".", 80, "a signed web token"},
    {"AGE-SECRET-KEY-1", UPPER, 58, "a private key"},
    {"kennel_", HEX, 48, "a key of Kennel's"},
};

/* What a word of a name says of the value beside it. A leading * stands for any start, as in
 * PGPASSWORD, and a plural means the same. */
enum sense { SENSE_NONE, SENSE_HARMLESS, SENSE_KEY, SENSE_SECRET, SENSE_PASSWORD, N_SENSES };
static const char *const words_of[N_SENSES] = {
    [SENSE_HARMLESS] = "id uuid guid hash sha md sum checksum digest commit rev revision ref etag "
                       "integrity fingerprint thumbprint address path file version nonce iv",
    [SENSE_KEY] = "key pat cred cookie session salt pepper",
    [SENSE_SECRET] = "*secret *token *apikey accesskey secretkey privatekey privkey authkey appkey "
                     "masterkey credential auth authorization authenticate bearer login jwt dsn",
    [SENSE_PASSWORD] = "*password *passwd passphrase passcode pass pwd pw psk requirepass "
                       "storepass keypass identified",
};
#define OPEN_KEYS "public pub host cache primary foreign sort partition idempotency site"
/* What is written where a password will go. */
#define STAND_INS                                                                                  \
    "${ $( {{ #{ %s %( <% ... xxx *** example changeme change_me change-me your dummy fake "       \
    "placeholder redacted password secret token :// \\n"

static struct span next_listed(const char **list)
{
    struct span word = {*list, 0};
    while (word.text[word.len] > ' ')
        word.len++;
    *list += word.len + (word.text[word.len] == ' ');
    return word;
}

static bool is_listed(const char *list, struct span word)
{
    while (*list) {
        struct span listed = next_listed(&list);
        bool is_ending = *listed.text == '*';
        listed = span_from(listed, is_ending);
        if ((is_ending ? word.len >= listed.len : word.len == listed.len) &&
            strncasecmp(word.text + word.len - listed.len, listed.text, listed.len) == 0)
            return true;
    }
    return false;
}

static enum sense sense_of(struct span word)
{
    for (enum sense sense = SENSE_HARMLESS; word.len > 1 && sense < N_SENSES; sense++)
        if (is_listed(words_of[sense], word) ||
            (tolower((unsigned char)word.text[word.len - 1]) == 's' &&
             is_listed(words_of[sense], span_head(word, word.len - 1))))
            return sense;
    return SENSE_NONE;
}

/* Takes the last word of letters off *text: "Token" off "apiToken2 = ", and then "api". */
static struct span take_last_word(struct span *text)
{
    const unsigned char *bytes = (const unsigned char *)text->text;
    size_t end = text->len, start;
    while (end > 0 && !isalpha(bytes[end - 1]))
        end--;
    for (start = end; start > 0 && islower(bytes[start - 1]);)
        start--;
    bool is_capitals = start == end;
    while (start > 0 && isupper(bytes[start - 1])) {
        start--;
        if (!is_capitals)
            break;
    }
    text->len = start;
    return (struct span){text->text + start, end - start};
}

/* Whether the second letter often follows the first, in English and so in names. */
static bool is_common_pair(int first, int second)
{
    static const char *const followers[26] = {"bcdgiklmnprstuvxy",
                                              "aeiloruy",
                                              "acehiklortu",
                                              "adeilorsu",
                                              "acdefglmnpqrstvwxy",
                                              "aefilortu",
                                              "aehilnorsu",
                                              "aeiotu",
                                              "abcdefglmnoprstvxz",
                                              "aeosu",
                                              "aeis",
                                              "adefilostuy",
                                              "abeimopsu",
                                              "acdefgiknostuv",
                                              "abcdfgiklmnoprstuvw",
                                              "aehiloprstu",
                                              "u",
                                              "acdegikmnorstuvy",
                                              "acehilopstuy",
                                              "acehiloprstuy",
                                              "abcdefilmnprst",
                                              "aeio",
                                              "aehinor",
                                              "eipt",
                                              "eopst",
                                              "aei"};
    return strchr(followers[tolower(first) - 'a'], tolower(second));
}

/* Names are mostly pairs of letters that words have. Keys mix letters, cases and digits freely. */
static bool looks_random(struct span value)
{
    size_t n_common = 0, n_odd = 0;
    for (size_t i = 1; i < value.len; i++) {
        int a = (unsigned char)value.text[i - 1], b = (unsigned char)value.text[i];
        if (!isalnum(a) || !isalnum(b) || (isdigit(a) && isdigit(b)))
            continue;
        bool is_common =
            isalpha(a) && isalpha(b) && !(islower(a) && isupper(b)) && is_common_pair(a, b);
        n_common += is_common;
        n_odd += !is_common;
    }
    return n_odd >= 5 && n_odd >= n_common;
}

/* The nearest word that says anything decides, so `token_id` and `password_hash` are harmless. */
static bool names_secret(struct span before)
{
    for (int n_words = 0; n_words < NEAR_WORDS && before.len > 0; n_words++) {
        const char *end = before.text + before.len;
        struct span word = take_last_word(&before), gap = {word.text, end - word.text};
        if (span_holds(gap, ";") || (span_holds(gap, "\n") && n_words >= CLOSE_WORDS))
            return false;
        enum sense sense = sense_of(word);
        if (sense == SENSE_KEY) {
            struct span rest = before, kind = take_last_word(&rest);
            if (is_listed(OPEN_KEYS, kind))
                return false;
            if (n_words < CLOSE_WORDS || (kind.len && !isspace((unsigned char)word.text[-1])))
                return true;
        } else if (sense != SENSE_NONE) {
            return sense != SENSE_HARMLESS;
        }
    }
    return false;
}

/* The comment that ends a value's line, if one follows it closely. */
static struct span comment_after(const char *end)
{
    for (int i = 0; i < 8 && *end && strchr(QUOTES "=,;) \t", *end); i++)
        end++;
    bool is_comment = *end == '#' || str_starts_with(end, "//") || str_starts_with(end, "/*");
    return span_first_line((struct span){end, is_comment ? strnlen(end, NEAR_BYTES) : 0});
}

/* Abbreviations look random too, but are joined by signs. A UUID's last part is just enough. */
static bool has_long_part(struct span run)
{
    size_t len = 0;
    for (size_t i = 0; i < run.len && len < 12; i++)
        len = isalnum((unsigned char)run.text[i]) ? len + 1 : 0;
    return len == 12;
}

static bool is_named_key(const char *text, struct span run)
{
    const size_t longest_number = sizeof "0xffffffffffffffffULL" - 1;
    if (run.text[run.len] == '(' || (str_starts_with(run.text, "0x") && run.len <= longest_number))
        return false;
    size_t reach = MIN((size_t)(run.text - text), NEAR_BYTES);
    return has_long_part(run) && looks_random(run) &&
           (names_secret((struct span){run.text - reach, reach}) ||
            names_secret(comment_after(run.text + run.len)));
}

static const char *known_token_in(struct span run)
{
    for (size_t at = 0; at + MIN_KEY_BYTES <= run.len; at++) {
        if (at > 0 && isalnum((unsigned char)run.text[at - 1]))
            continue;
        for (const struct token_form *form = forms; form < forms + ARRAY_LEN(forms); form++) {
            for (const char *list = form->prefixes; *list;) {
                struct span prefix = next_listed(&list);
                if (*prefix.text == run.text[at] && span_starts_with(span_from(run, at), prefix) &&
                    strspn(run.text + at + prefix.len, form->alphabet) >= form->min_len)
                    return form->kind;
            }
        }
    }
    return NULL;
}

/* The text up to one of `ends` or a space, if that is letters with digits or signs among them. */
static struct span password_at(const char *at, const char *ends)
{
    char value[MAX_PASSWORD_BYTES + 1];
    size_t len = 0, n_letters = 0, n_others = 0;
    for (; (unsigned char)at[len] > ' ' && !strchr(ends, at[len]); len++) {
        if (len == MAX_PASSWORD_BYTES)
            return (struct span){0};
        value[len] = (char)tolower((unsigned char)at[len]);
        n_letters += isalpha((unsigned char)at[len]) != 0;
        n_others += strchr("0123456789!@#$%^&", at[len]) != NULL;
    }
    if (len < MIN_PASSWORD_BYTES || n_letters < 3 || n_others == 0 || strchr("$%<{[/\\^", *at))
        return (struct span){0};
    for (const char *list = STAND_INS; *list;) {
        struct span stand_in = next_listed(&list);
        if (memmem(value, len, stand_in.text, stand_in.len))
            return (struct span){0};
    }
    return (struct span){at, len};
}

static bool has_sign(struct span value)
{
    for (size_t i = 0; i < value.len; i++)
        if (strchr("!@#$%^", value.text[i]))
            return true;
    return false;
}

/* What follows a name in NAME=value, NAME: Type = "value", get("NAME", "value") and the like. */
static struct span password_after(const char *name_end)
{
    const char *at = name_end + (*name_end && strchr(QUOTES, *name_end));
    bool has_word = false;
    for (; *at && !strchr(QUOTES "\n;", *at) && at < name_end + 32; at++) {
        if (!isalnum((unsigned char)*at) || isalnum((unsigned char)at[-1]) || has_word)
            continue;
        has_word = true;
        /* With no quotes, a variable's name looks the same, but in an assignment with no spaces. */
        struct span bare = password_at(at, QUOTES ";,<([{");
        size_t gap = (size_t)(at - name_end);
        bool is_tight = gap == 1 && *name_end == '=' && !span_holds(bare, ".") &&
                        !span_holds(bare, ")") && at[bare.len] != ',';
        bool is_code = at[bare.len] && strchr("([{", at[bare.len]);
        if (bare.len && gap <= 3 && !is_code && (is_tight || has_sign(bare)))
            return bare;
    }
    if (!*at || !strchr(QUOTES, *at))
        return (struct span){0};
    struct span quoted = password_at(at + 1, (const char[]){*at, '\0'});
    return quoted.len && quoted.text[quoted.len] == *at ? quoted : (struct span){0};
}

static bool names_password(struct span run)
{
    /* Most names are ruled out by their last two letters, which keeps the scan fast. */
    const char ending[] = {(char)tolower((unsigned char)run.text[run.len - 2]),
                           (char)tolower((unsigned char)run.text[run.len - 1]), ' ', '\0'};
    if (!strstr("rd wd se de ss pw sk ed et en ey th ", ending))
        return false;
    struct span rest = run;
    struct span value = password_after(run.text + run.len);
    enum sense sense = value.len ? sense_of(take_last_word(&rest)) : SENSE_NONE;
    if (sense == SENSE_KEY)
        sense = sense_of(take_last_word(&rest)) == SENSE_SECRET ? SENSE_SECRET : SENSE_NONE;
    return sense == SENSE_PASSWORD ||
           (sense == SENSE_SECRET && value.len >= 10 && looks_random(value));
}

/* user:password@host, as in a URL or a database's address; the run is the user. */
static bool starts_login(struct span run)
{
    const char *colon = run.text + run.len;
    struct span value = *colon == ':' ? password_at(colon + 1, QUOTES "@/") : (struct span){0};
    return value.len && value.text[value.len] == '@' &&
           (str_starts_with(run.text, "//") || str_starts_with(value.text + value.len, "@tcp("));
}

static const char *kind_of_run(const char *text, struct span run)
{
    const char *kind = known_token_in(run);
    if (kind)
        return kind;
    if (starts_login(run))
        return "a password in a URL";
    if ((run.len >= MIN_KEY_BYTES && is_named_key(text, run)) || names_password(run))
        return "a password or a key";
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

static struct secret_find found_at(const char *text, const char *at, const char *kind)
{
    struct secret_find find = {kind, 1};
    for (; text < at; text++)
        find.line += *text == '\n';
    return find;
}

static bool is_of_run(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-' || byte == '.' ||
           byte == '/' || byte == '+' || byte == '~';
}

struct secret_find secret_find(const char *text)
{
    const char *at = find_private_key(text);
    if (at)
        return found_at(text, at, "a private key");
    for (at = text; *at;) {
        struct span run = {at, 0};
        while (is_of_run(at[run.len]))
            run.len++;
        const char *kind = run.len > 1 ? kind_of_run(text, run) : NULL;
        if (kind)
            return found_at(text, at, kind);
        at += MAX(run.len, 1);
    }
    return (struct secret_find){0};
}
