#include "data/duplicate_names.h"

#include "base/text.h"

using std::string_view;

constexpr size_t NOT_FOUND = string_view::npos;
constexpr char SEPARATORS[] = "_- .", DIGITS[] = "0123456789", HEX_DIGITS[] = "0123456789abcdef";

static string_view trim_end(string_view text, const char *letters)
{
    return text.substr(0, text.find_last_not_of(letters) + 1);
}

// a_jpeg_jpg as a: each export adds the extension to the name again.
static string_view without_extensions(string_view name)
{
    size_t at;
    while ((at = name.find_last_of(SEPARATORS)) != NOT_FOUND &&
           text_is_one_of(name.substr(at + 1), {"jpg", "jpeg", "png", "bmp", "webp", "tif", "tiff"}))
        name = name.substr(0, at);
    return name;
}

// NAME_jpg.rf.HASH, whose dots become dashes if it is uploaded again.
static string_view roboflow_original(string_view stem)
{
    constexpr size_t MARK_LENGTH = 4, MIN_HASH_LENGTH = 6;
    for (size_t at : {stem.find("-rf-"), stem.find(".rf.")}) {
        if (at == NOT_FOUND) continue;
        string_view name = without_extensions(stem.substr(0, at)), hash = stem.substr(at + MARK_LENGTH);
        if (stem[at] == '.' || (name.size() < at && hash.find_first_not_of(HEX_DIGITS) >= MIN_HASH_LENGTH)) return name;
    }
    return {};
}

// FOLDER_original_NAME.jpg_UUID
static string_view augmentor_original(string_view stem)
{
    constexpr string_view MARK = "_original_";
    constexpr size_t UUID_LENGTH = 36;
    size_t start = stem.find(MARK), end = stem.rfind('_');
    if (start == NOT_FOUND || end <= start + MARK.size() || stem.size() - end - 1 != UUID_LENGTH) return {};
    start += MARK.size();
    return without_extensions(stem.substr(start, end - start));
}

// `word` stands beside `rest` in a name. A flipped car is a photo of its own, but car_17_flipped is hardly one.
static OriginalName marked_by(string_view word, string_view number, string_view rest)
{
    if (text_is_one_of(word, {"aug", "augment", "augmented", "augmentation"})) return {rest, true};
    if (text_is_one_of(word, {"flip", "flipped", "hflip", "vflip", "fliph", "flipv", "fliplr", "flipud", "mirrored",
                              "rotate", "rotated", "orig", "original"}) ||
        (text_is_one_of(word, {"rot"}) && text_is_one_of(number, {"90", "180", "270"})))
        return {rest, rest.find_first_of(DIGITS) != NOT_FOUND};
    bool may_mark =
        text_is_one_of(word, {"copy",   "rot",        "rotation", "mirror",  "blur", "blurred",  "noise", "noisy",
                              "bright", "dark",       "gray",     "grey",    "hsv",  "contrast", "gamma", "shear",
                              "zoom",   "brightness", "scaled",   "resized", "crop", "cropped",  "tile",  "patch"});
    return {may_mark ? rest : string_view(), false};
}

// a_aug, a_rot90, a_flip_2, "a - Copy (2)"
static OriginalName without_suffix(string_view stem)
{
    stem = trim_end(stem, ")");
    string_view head = trim_end(stem, DIGITS), number = stem.substr(head.size());
    head = trim_end(head, "_- .(");
    size_t at = head.find_last_of(SEPARATORS);
    if (at == NOT_FOUND) return {};
    return marked_by(head.substr(at + 1), number, trim_end(head.substr(0, at), SEPARATORS));
}

// aug_a, flip2_a, "Copy of a"
static OriginalName without_prefix(string_view stem)
{
    constexpr string_view COPY_OF = "Copy of ";
    if (stem.substr(0, COPY_OF.size()) == COPY_OF) return {stem.substr(COPY_OF.size()), false};
    size_t at = stem.find_first_of(SEPARATORS);
    if (at == NOT_FOUND) return {};
    string_view word = trim_end(stem.substr(0, at), DIGITS);
    return marked_by(word, stem.substr(word.size(), at - word.size()), stem.substr(at + 1));
}

OriginalName original_name(string_view stem)
{
    for (string_view name : {roboflow_original(stem), augmentor_original(stem)})
        if (!name.empty()) return {name, true};
    OriginalName name = without_suffix(stem);
    return name.stem.empty() ? without_prefix(stem) : name;
}

string_view without_copy_number(string_view stem)
{
    constexpr size_t MAX_DIGITS = 2;
    size_t digits = stem.find_first_not_of(DIGITS);
    return digits > 0 && digits <= MAX_DIGITS && stem[digits] == '_' ? stem.substr(digits + 1) : string_view();
}
