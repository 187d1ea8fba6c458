#include "webgui/access/oidc_checks.h"

#include "lib/common/clock.h"
#include "lib/common/log.h"
#include "lib/common/units.h"
#include "webgui/records/warnings.h"

#define LOOK_EVERY_MS 10000
#define STOP_WAIT_MS 1500
#define STILL_THEIRS " WHERE person_id = ? AND refresh_token = ? RETURNING person_id"

struct check {
    struct oidc_talk talk;
    int64_t person_id;
    char *old_token;
};

static struct timer next_look;
static size_t n_running;
static bool is_stopping;

void oidc_warn(const struct err *err)
{
    warning_raise("oidc",
                  "%s. People who have signed in keep their access for %s after a missed check",
                  err->message, format_duration(oidc.grace_ms).text);
}

void oidc_checks_enrol(struct principal *person, const struct oidc_talk *talk)
{
    person_confirm(person, talk->groups, oidc.check_every_ms + oidc.grace_ms);
    db_run("REPLACE INTO oidc_grants (person_id, refresh_token, due_ms) VALUES (?, ?, ?)",
           db_values("isi", person->id, talk->refresh_token, wall_ms() + oidc.check_every_ms), NULL,
           NULL);
}

static void look(void *unused);

static void check_stored(void *context, const struct json *rows, const struct err *err)
{
    struct check *check = context;
    const struct oidc_talk *talk = &check->talk;
    /* With no row, they have signed in meanwhile, which is the newer word. */
    struct principal *person = err || json_first(rows) ? principal_with_id(check->person_id) : NULL;
    if (person && talk->is_refused) {
        log_info("%s must sign in again: %s", person->name, talk->err.message);
        person_confirm(person, NULL, 0);
    } else if (person && talk->has_failed) {
        oidc_warn(&talk->err);
    } else if (person) {
        person_confirm(person, talk->groups, oidc.check_every_ms + oidc.grace_ms);
    }
    oidc_talk_release(&check->talk);
    free(check->old_token);
    free(check);
    if (--n_running > 0)
        return;
    if (is_stopping)
        loop_quit();
    else
        look(NULL);
}

static int64_t next_due_ms(bool has_failed)
{
    return wall_ms() + oidc.check_every_ms / (has_failed ? 3 : 1);
}

static void checked(void *context)
{
    struct check *check = CONTAINER_OF(context, struct check, talk);
    const struct oidc_talk *talk = &check->talk;
    if (talk->is_refused)
        db_run("DELETE FROM oidc_grants" STILL_THEIRS,
               db_values("is", check->person_id, check->old_token), check_stored, check);
    else
        db_run("UPDATE oidc_grants SET refresh_token = coalesce(?, refresh_token), due_ms = "
               "?" STILL_THEIRS,
               db_values("siis", talk->refresh_token, next_due_ms(talk->has_failed),
                         check->person_id, check->old_token),
               check_stored, check);
}

static void start_check(const struct json *row)
{
    int64_t id = json_int(row, "person_id", 0);
    const struct principal *person = principal_with_id(id);
    if (!person || !str_eq(person->issuer, oidc.issuer)) {
        db_run("DELETE FROM oidc_grants WHERE person_id = ?", db_values("i", id), NULL, NULL);
        return;
    }
    struct check *check = xcalloc(1, sizeof *check);
    check->person_id = id;
    check->old_token = xstrdup(json_str(row, "refresh_token", ""));
    check->talk.subject = xstrdup(person->subject);
    oidc_form_add(&check->talk.grant, "grant_type", "refresh_token");
    oidc_form_add(&check->talk.grant, "refresh_token", check->old_token);
    n_running++;
    oidc_talk_start(&check->talk, checked);
}

static void start_checks(void *unused, const struct json *rows, const struct err *err)
{
    (void)unused;
    if (err)
        oidc_warn(err);
    JSON_EACH (row, is_stopping ? NULL : rows)
        start_check(row);
    if (n_running == 0)
        timer_start(&next_look, MIN(oidc.check_every_ms / 4, LOOK_EVERY_MS), look, NULL);
}

/* A time too far ahead was set under another interval, or by another clock. */
static void look(void *unused)
{
    db_run("UPDATE oidc_grants SET due_ms = ? WHERE person_id IN (SELECT person_id FROM oidc_grants"
           " WHERE due_ms <= ? OR due_ms > ? ORDER BY due_ms LIMIT ?) RETURNING *",
           db_values("iiii", next_due_ms(true), wall_ms(), next_due_ms(false),
                     (int64_t)OIDC_CHECKS_AT_ONCE),
           start_checks, unused);
}

static void looked_up(void *context)
{
    struct oidc_talk *talk = context;
    if (talk->has_failed)
        oidc_warn(&talk->err);
    oidc_talk_release(talk);
    look(NULL);
}

/* The first look-up shows a wrong setting before anybody tries to sign in. */
void oidc_checks_start(void)
{
    static struct oidc_talk first;
    oidc_talk_start(&first, looked_up);
}

static void give_up(void *unused)
{
    (void)unused;
    loop_quit();
}

void oidc_checks_stop(void)
{
    is_stopping = true;
    timer_start(&next_look, STOP_WAIT_MS, give_up, NULL);
    if (n_running > 0)
        loop_run();
}
