#include "client/formats/names.h"

#include <ctype.h>
#include <locale.h>
#include <wchar.h>
#include <wctype.h>

constexpr size_t NAME_LISTING_BYTES_MAX = 700; /* Leaves space in the message for its prefixes. */

/* Consumes one character or one run of whitespace, and returns it case-folded, or WEOF at the end.
 * Requires a UTF-8 locale. */
static wint_t read_folded_character(struct slice *text)
{
    wint_t folded = WEOF;

    while (text->size > 0) {
        wchar_t character;
        size_t size = mbrtowc(&character, text->bytes, text->size, &(mbstate_t){});
        if (size == 0 || size > text->size) {
            size = 1;
            character = (unsigned char)text->bytes[0];
        }
        bool is_space = iswspace((wint_t)character) || character == L'\u00a0';
        if (folded != WEOF && !(is_space && folded == L' '))
            break;
        folded = is_space ? L' ' : towlower(towupper((wint_t)character));
        *text = (struct slice){text->bytes + size, text->size - size};
    }
    return folded;
}

/* Makes a UTF-8 locale current on this thread, and returns the previous locale. */
static locale_t use_utf8_locale(void)
{
    static thread_local locale_t utf8;

    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return uselocale(utf8);
}

/* Removes `prefix` from the start of *text, comparing case-folded characters. */
static bool skip_folded_prefix(struct slice *text, struct slice prefix)
{
    while (prefix.size > 0)
        if (read_folded_character(&prefix) != read_folded_character(text))
            return false;
    return true;
}

int name_compare(struct slice a, struct slice b)
{
    locale_t previous = use_utf8_locale();
    wint_t character_a, character_b;

    a = slice_trim(a);
    b = slice_trim(b);
    do {
        character_a = read_folded_character(&a);
        character_b = read_folded_character(&b);
    } while (character_a == character_b && character_a != WEOF);
    uselocale(previous);
    return (character_a > character_b) - (character_a < character_b);
}

bool name_is_equivalent(struct slice a, struct slice b)
{
    return name_compare(a, b) == 0;
}

bool name_contains(struct slice name, struct slice substring)
{
    locale_t previous = use_utf8_locale();
    bool is_found = false;

    for (; !is_found && name.size > 0; read_folded_character(&name)) {
        struct slice suffix = name;
        is_found = skip_folded_prefix(&suffix, substring);
    }
    uselocale(previous);
    return is_found;
}

bool name_list_init(struct name_list *list, const char *noun, size_t count, msgpack_zone *zone,
                    struct error *error)
{
    *list = (struct name_list){
        .noun = noun,
        .names = zone_allocate(zone, count, sizeof *list->names),
        .count = count,
        .is_reserved = zone_allocate(zone, count, sizeof *list->is_reserved),
    };
    if (!list->names || !list->is_reserved)
        return fail_out_of_memory(error);
    memset(list->names, 0, count * sizeof *list->names);
    memset(list->is_reserved, 0, count * sizeof *list->is_reserved);
    return true;
}

/* Parses "#N", where N < count. */
static bool parse_position(struct slice selector, size_t count, size_t *index)
{
    if (!selector.bytes || selector.size < 2 || selector.bytes[0] != '#')
        return false;
    *index = 0;
    for (size_t i = 1; i < selector.size && *index < count; i++) {
        if (!isdigit((unsigned char)selector.bytes[i]))
            return false;
        *index = *index * 10 + (size_t)(selector.bytes[i] - '0');
    }
    return *index < count;
}

/* Also sets *index to the last match. */
static size_t count_matches(const struct name_list *list, struct slice selector,
                            bool (*is_match)(struct slice, struct slice), size_t *index)
{
    size_t match_count = 0;

    for (size_t i = 0; i < list->count; i++) {
        if (selector.bytes ? list->names[i].size && is_match(list->names[i], selector)
                           : !list->is_reserved[i]) {
            *index = i;
            match_count++;
        }
    }
    return match_count;
}

static void append_names(const struct name_list *list, struct error *error)
{
    error_append(error, "; the file has %s", list->count ? "" : "none");
    for (size_t i = 0; i < list->count; i++) {
        if (strlen(error->message) > NAME_LISTING_BYTES_MAX) {
            error_append(error, " and %zu more", list->count - i);
            return;
        }
        if (list->names[i].size)
            error_append(error, "%s\"%.*s\"", i ? ", " : "", SLICE_ARGS(list->names[i]));
        else
            error_append(error, "%s#%zu", i ? ", " : "", i);
    }
}

bool name_list_select(const struct name_list *list, struct slice selector, size_t *index,
                      struct error *error)
{
    size_t match_count = count_matches(list, selector, slice_equals, index);

    if (match_count == 0 && selector.bytes)
        match_count = count_matches(list, selector, name_is_equivalent, index);
    if (match_count == 1 || (match_count == 0 && parse_position(selector, list->count, index))) {
        list->is_reserved[*index] |= selector.bytes != nullptr;
        return true;
    }
    if (!selector.bytes)
        error_set(error, ERROR_BAD_REQUEST, "specify which %s to read, as FILE:NAME", list->noun);
    else if (match_count == 0)
        error_set(error, ERROR_NOT_FOUND, "there is no %s \"%.*s\"", list->noun,
                  SLICE_ARGS(selector));
    else
        error_set(error, ERROR_BAD_REQUEST,
                  "%zu %ss are named \"%.*s\", so specify a position such as #%zu", match_count,
                  list->noun, SLICE_ARGS(selector), *index);
    append_names(list, error);
    return false;
}
