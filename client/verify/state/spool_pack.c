#include "verify/state/spool_pack.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "verify/state/change_list.h"
#include "verify/state/spool_files.h"

enum {
    /* JSON's escapes may make a receipt six times as long, and a batch must still hold it. */
    PACK_BYTES_MAX = 32 * 1024,
    HEADER_BYTES_MAX = 40 * 1024,
    OPEN_PACKS_MAX = 64
};

/* A receipt that is being filled. */
struct pack {
    json_t *header;
    struct change_list list;
    int64_t time;
    char id[ID_SIZE]; /* that of its last change */
};

struct change_line {
    json_t *header;
    struct span id;
    int64_t time;
    struct changed_path change;
};

static void pack_clear(struct pack *pack)
{
    json_decref(pack->header);
    change_list_clear(&pack->list);
}

void packer_clear(struct packer *packer)
{
    for (size_t i = 0; i < packer->pack_count; i++)
        pack_clear(&packer->packs[i]);
    free(packer->packs);
    json_decref(packer->batch);
    json_decref(packer->headers);
    buffer_clear(&packer->path);
}

static remit_status add_to_batch(struct packer *packer, const struct pack *pack, remit_error *err)
{
    json_auto_t *receipt = json_copy(pack->header);
    SCOPED(buffer) text = {0};
    TRY(document_set_text(receipt, "id", pack->id, err));
    TRY(document_set_text(receipt, "time", time_format(pack->time).text, err));
    TRY(change_list_store(&pack->list, receipt, err));
    document_write(&text, receipt);
    TRY(buffer_check(&text, err));
    packer->batch_bytes += text.len;
    return document_append(packer->batch, json_incref(receipt), err);
}

static remit_status finish(struct packer *packer, size_t index, remit_error *err)
{
    SCOPED(pack) pack = packer->packs[index];
    memmove(&packer->packs[index], &packer->packs[index + 1],
            (--packer->pack_count - index) * sizeof pack);
    return add_to_batch(packer, &pack, err);
}

remit_status packer_finish_one(struct packer *packer, const char *run, bool *found,
                               remit_error *err)
{
    *found = true;
    for (size_t i = 0; i < packer->pack_count; i++)
        if (run == NULL || string_equal(document_text(packer->packs[i].header, "run"), run))
            return finish(packer, i, err);
    *found = false;
    return REMIT_OK;
}

static remit_status fill(struct pack *pack, struct change_line *line, remit_error *err)
{
    memcpy(pack->id, line->id.data, ID_SIZE - 1);
    line->change.seconds = line->time - pack->time;
    return change_list_add(&pack->list, &line->change, err);
}

static bool has_room(const struct pack *pack, int64_t time)
{
    return json_array_size(pack->list.entries) < CHANGE_LIST_MAX &&
           pack->list.bytes < PACK_BYTES_MAX && time >= pack->time &&
           time - pack->time <= CHANGE_SECONDS_MAX;
}

/* `pack_count` if none is open. */
static size_t find_pack(const struct packer *packer, const json_t *header)
{
    size_t index = 0;
    while (index < packer->pack_count && !json_equal(packer->packs[index].header, header))
        index++;
    return index;
}

static remit_status add_change(struct packer *packer, struct change_line *line, remit_error *err)
{
    const size_t index = find_pack(packer, line->header);
    if (index < packer->pack_count && has_room(&packer->packs[index], line->time))
        return fill(&packer->packs[index], line, err);
    if (index < packer->pack_count || index == OPEN_PACKS_MAX)
        TRY(finish(packer, index % OPEN_PACKS_MAX, err));
    if (packer->packs == NULL)
        packer->packs = calloc(OPEN_PACKS_MAX, sizeof *packer->packs);
    if (packer->packs == NULL)
        return FAIL_MEMORY(err);
    struct pack *pack = &packer->packs[packer->pack_count++];
    *pack = (struct pack){json_incref(line->header), .time = line->time};
    return fill(pack, line, err);
}

/* Alone, it has the id of the receipt that ended with it, if there is one, and so is dropped. */
static remit_status add_repeat(struct packer *packer, struct change_line *line, remit_error *err)
{
    const size_t index = find_pack(packer, line->header);
    if (index < packer->pack_count)
        TRY(finish(packer, index, err));
    SCOPED(pack) pack = {json_incref(line->header), .time = line->time};
    TRY(fill(&pack, line, err));
    return add_to_batch(packer, &pack, err);
}

static bool parse_hex(struct span digits, uint64_t *out)
{
    *out = 0;
    for (size_t i = 0; i < digits.len; i++) {
        const char digit = digits.data[i];
        if ((digit < '0' || digit > '9') && (digit < 'a' || digit > 'f'))
            return false;
        *out = *out << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

static remit_status parse_path(struct span text, struct buffer *out)
{
    buffer_truncate(out, 0);
    if (text.len < strlen("\"/\"") || text.data[0] != '"' || text.data[text.len - 1] != '"')
        return REMIT_INVALID_INPUT;
    if (memchr(text.data, '\\', text.len) == NULL) {
        buffer_add(out, text.data + 1, text.len - 2);
    } else {
        json_auto_t *value = NULL;
        TRY(document_parse(text, 0, &value, NULL));
        buffer_add(out, json_string_value(value), json_string_length(value));
    }
    TRY(buffer_check(out, NULL));
    return out->data[0] == '/' && out->len < CHANGE_PATH_MAX && text_is_utf8(buffer_span(out))
               ? REMIT_OK
               : REMIT_INVALID_INPUT;
}

static remit_status parse_change(struct packer *packer, struct span text, struct change_line *out)
{
    struct span time;
    struct span flag;
    uint64_t number = 0;
    if (!span_take(&text, ID_SIZE - 1, &out->id) || !parse_hex(out->id, &number) ||
        !span_take(&text, SPOOL_NUMBER_DIGITS, &time) || !parse_hex(time, &number) ||
        number > INT64_MAX || !span_take(&text, 1, &flag))
        return REMIT_INVALID_INPUT;
    TRY(parse_path(text, &packer->path));
    out->header = json_object_getn(packer->headers, out->id.data, SPOOL_NUMBER_DIGITS);
    out->time = (int64_t)number;
    out->change = (struct changed_path){packer->path.data, .is_tree = flag.data[0] == SPOOL_TREE};
    return out->header != NULL ? REMIT_OK : REMIT_INVALID_INPUT;
}

static remit_status add_header(struct packer *packer, struct span text)
{
    struct span id;
    uint64_t number = 0;
    json_auto_t *header = NULL;
    if (text.len > HEADER_BYTES_MAX || !span_take(&text, SPOOL_NUMBER_DIGITS, &id) ||
        !parse_hex(id, &number))
        return REMIT_INVALID_INPUT;
    TRY(document_parse_object(text, &header, NULL));
    spool_drop_invalid_fields(header);
    if (packer->headers == NULL)
        packer->headers = json_object();
    return json_object_setn(packer->headers, id.data, id.len, header) == 0 ? REMIT_OK
                                                                           : REMIT_NO_MEMORY;
}

remit_status packer_add_line(struct packer *packer, struct span line, remit_error *err)
{
    struct span type;
    struct change_line change;
    if (packer->is_sealed || !span_take(&line, 1, &type))
        return REMIT_OK;
    packer->is_sealed = type.data[0] == SPOOL_SEAL && span_equal(line, span_of(SPOOL_SEAL_TEXT));
    remit_status status = REMIT_INVALID_INPUT;
    if (type.data[0] == SPOOL_HEADER)
        status = add_header(packer, line);
    else if (type.data[0] == SPOOL_CHANGE || type.data[0] == SPOOL_REPEAT)
        status = parse_change(packer, line, &change);
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (status != REMIT_OK || type.data[0] == SPOOL_HEADER)
        return REMIT_OK;
    if (type.data[0] == SPOOL_REPEAT)
        return add_repeat(packer, &change, err);
    return add_change(packer, &change, err);
}
