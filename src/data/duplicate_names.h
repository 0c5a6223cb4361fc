// The marks that augmentation tools and file managers put on the name of a copy.
#pragma once

#include <string_view>

struct OriginalName {
    std::string_view stem;  // a part of the copy's; empty if that has no mark
    bool sure;              // false if the mark may also describe a photo of its own, as in car_mirror_3
};

// Takes one mark off a file's name without its extension. More may be left.
OriginalName original_name(std::string_view stem);

// "3_a" as "a", for what is left of aug_3_a. Empty if there is no such number.
std::string_view without_copy_number(std::string_view stem);
