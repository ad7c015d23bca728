#include "client/formats/file_format.h"

static const struct file_format *const formats[] = {
#define FILE_FORMAT(format) &(format),
#include "client/formats/file_formats.def"
#undef FILE_FORMAT
};

static bool can_read(const struct file_format *format, const struct file *file)
{
    return file->is_manifest ? format->open_records != nullptr : format->read != nullptr;
}

static void set_unreadable_error(const struct file *file, const char *format_name,
                                 struct error *error)
{
    const char *separator = "";

    error_set(error, ERROR_BAD_REQUEST, "cannot read %s in %s format; use one of: ",
              file->is_manifest ? "a manifest" : "an input", format_name);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (can_read(formats[i], file)) {
            error_append(error, "%s%s", separator, formats[i]->name);
            separator = ", ";
        }
    }
}

const struct file_format *file_format_open(struct file *file, msgpack_zone *zone,
                                           struct error *error)
{
    const struct file_format *detected = nullptr;

    if (!file_load(file, zone, error))
        return nullptr;
    for (size_t i = 0; !detected && i < COUNT_OF(formats); i++) {
        if (!formats[i]->detect(file))
            continue;
        if (!formats[i]->unwrap)
            detected = formats[i];
        else if (formats[i]->unwrap(file, zone, error))
            file->is_stored_verbatim = false;
        else
            return nullptr;
    }
    if (detected && can_read(detected, file))
        return detected;
    set_unreadable_error(file, detected ? detected->name : "an unknown", error);
    return nullptr;
}
