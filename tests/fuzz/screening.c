/* A prompt or a chat message against a list of exclusions: what names no excluded file is left as
 * it is, and a prompt never grows. */
#include "webgui/dialects/screening.h"
#include "tests/fuzz/support/fuzz.h"

FUZZ_TARGET(data, len)
{
    static const char patterns[] = "[\"*.env\", \"!ok.env\", \"/a/**/*.env\"]";
    struct json *exclusions = json_parse(patterns, strlen(patterns), &(struct err){0});
    char *text = xstrndup(data, len);
    struct task raw = task_new(TASK_RAW), chat = task_new(TASK_CHAT);
    task_add_text(&raw, text);
    chat_message_add_call(task_add_message(&chat, "assistant", ""), "1", "read", text);
    task_add_message(&chat, "tool", text);
    bool may_run = screen_task(exclusions, &raw);
    REQUIRE(screen_task(exclusions, &chat));
    REQUIRE(strlen(raw.inputs[0].text) <= strlen(text));
    if (len < 4096 && !strstr(text, ".env") && !strpbrk(text, "%\\"))
        REQUIRE(may_run && str_eq(raw.inputs[0].text, text) &&
                str_eq(chat.messages[1].content, text));
    task_release(&raw);
    task_release(&chat);
    free(text);
    json_free(exclusions);
}
