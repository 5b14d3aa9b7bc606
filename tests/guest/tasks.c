/* Tasks without Forth, for the computer that runs the tests. A task makes the Toolbox requests that its source lists
 * in comments (see `ask` in tests/support/native_guest.py), and then exits. It asks for events until it is pressed,
 * closed or told to quit. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "desk/events.h"
#include "forth/task.h"

struct task {
    char script[TASK_SCRIPT_BYTES];
    const char *next;
    u32 answers[256], steps;
    struct mailbox mail;
};

struct task *task_start(const char *script) {
    struct task *task = calloc(1, sizeof *task);
    task->next = strcpy(task->script, script);
    return task;
}

enum task_stop task_run(struct task *task) {
    struct mailbox *mail = &task->mail;
    if (mail->request == ASK_EVENT && (mail->first == IDLE || mail->first == CHOSEN)) return TASK_ASKS;
    if (task->steps) task->answers[task->steps - 1] = mail->first;
    const char *line = strstr(task->next, "\\ ask ");
    *mail = (struct mailbox){.request = ASK_EXIT};
    if (!line) return TASK_ASKS;
    char first[16];
    sscanf(line, "\\ ask %u %u %d %d %d %d %15s", &mail->request, &mail->second, &mail->left, &mail->top, &mail->width,
           &mail->height, first);
    mail->first = *first == '@' ? task->answers[atoi(first + 1)] : (u32)atol(first);
    const char *text = strchr(line, '|') + 1;
    task->next = strchr(text, '\r');
    mail->length = task->next - text;
    memcpy(mail->text, text, mail->length);
    for (char *at = mail->text; (at = strchr(at, '~'));) *at = '\r'; /* a return would end the comment */
    memcpy(mail->name, text, MIN(mail->length, sizeof mail->name));
    task->steps++;
    return TASK_ASKS;
}

struct mailbox *task_mailbox(struct task *task) { return &task->mail; }
void task_end(struct task *task) { free(task); }
u8 *task_program(struct task *task) { abort(); }
u32 task_program_base(void) { return 0; }
u32 task_firmware_stamp(void) { return 0; }
