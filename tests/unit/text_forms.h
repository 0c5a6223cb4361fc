// The forms in which editors and shells save the same text.
#pragma once

#include <string>
#include <vector>

inline std::string with_line_ends(const std::string &text, const std::string &end)
{
    std::string out;
    for (char c : text) out += c == '\n' ? end : std::string(1, c);
    return out;
}

inline std::string utf16(const std::u16string &text, bool little_endian)
{
    std::string out;
    for (char16_t unit : u"\ufeff" + text) {
        char low = (char)unit, high = (char)(unit >> 8);
        out += little_endian ? std::string{low, high} : std::string{high, low};
    }
    return out;
}

// `text` is ASCII and ends with a line feed.
inline std::vector<std::string> saved_forms(const std::string &text)
{
    std::string crlf = with_line_ends(text, "\r\n");
    std::u16string wide(crlf.begin(), crlf.end());
    return {text,
            text.substr(0, text.size() - 1),
            crlf,
            crlf + "\x1a",
            with_line_ends(text, "\r"),
            with_line_ends(text, " \t\n"),
            "\xef\xbb\xbf" + crlf,
            utf16(wide, true),
            utf16(wide, false)};
}
