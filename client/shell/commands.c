#include "shell/commands.h"

#include "shell/syntax.h"

static remit_status add_word(json_t *command, const char *list, const struct word *word,
                             remit_error *err)
{
    const struct span text = word->computed ? word->source : buffer_span(&word->text);
    if (word->computed || word->tilde)
        TRY(document_set(command, "is_plain", json_false(), err));
    return document_append(json_object_get(command, list),
                           json_stringn_nocheck(text.data, text.len), err);
}

static remit_status add_command(const struct node *node, json_t *commands, remit_error *err)
{
    json_t *command = json_pack("{s:[],s:[],s:[],s:[],s:b}", "assignments", "words", "reads",
                                "writes", "is_plain", !node->redirected);
    TRY(document_append(commands, command, err));
    for (size_t i = 0; node->type == NODE_COMMAND && i < node->count; i++)
        TRY(add_word(command, i < node->assignments ? "assignments" : "words", &node->words[i],
                     err));
    for (const struct node *child = node->first; child != NULL; child = child->next)
        if (child->type == NODE_READ || child->type == NODE_WRITE)
            TRY(add_word(command, child->type == NODE_READ ? "reads" : "writes", child->words,
                         err));
    return REMIT_OK;
}

/* The parser bounds the depth. A redirect of a compound command counts as a command of no words. */
static remit_status add_commands(const struct node *node, json_t *commands, remit_error *err)
{
    if (node->type == NODE_COMMAND || node->redirected)
        TRY(add_command(node, commands, err));
    for (const struct node *child = node->first; child != NULL; child = child->next)
        TRY(add_commands(child, commands, err));
    return REMIT_OK;
}

remit_status shell_list_commands(const char *line, json_t **out, remit_error *err)
{
    SCOPED(script) script = {0};
    json_auto_t *commands = json_array();
    TRY(script_parse(line, &script, err));
    TRY(add_commands(script.root, commands, err));
    *out = json_incref(commands);
    return commands != NULL ? REMIT_OK : FAIL_MEMORY(err);
}
