// The promises that `make fuzz` checks at length, on a seeded sample of damaged files.
#include "../fuzz/readers.h"

#include "base/random.h"
#include "files.h"

namespace
{

size_t below(Random *random, size_t limit)
{
    return random_bits(random) % limit;
}

// Replacing a number keeps a text well-formed, and so reaches the checks behind the grammar.
void replace_number(std::string *text, size_t from, Random *random)
{
    const char *const NUMBERS[] = {"0",          "1",    "2",     "3",       "-1",         "7",
                                   "64",         "255",  "32768", "1048576", "2147483647", "-2147483648",
                                   "4294967297", "1e38", "1e-46", "nan",     "0,5",        ""};
    size_t start = std::min(text->find_first_of("0123456789", from), text->size());
    text->replace(start, text->find_first_not_of("0123456789", start) - start,
                  NUMBERS[below(random, COUNT_OF(NUMBERS))]);
}

void damage(std::string *text, Random *random)
{
    size_t at = below(random, text->size() + 1), length = 1 + below(random, 24);
    switch (below(random, 8)) {
    case 0: text->resize(at); break;
    case 1: text->erase(at, length); break;
    case 2: text->insert(below(random, text->size() + 1), text->substr(at, length)); break;
    case 3: text->replace(at, 1, 1, (char)random_bits(random)); break;
    default: replace_number(text, at, random);
    }
}

struct Readers : testing::TestWithParam<readers::Reader> {
    TempFolder folder;
    WorkingFolder inside{folder.root};

    static bool feed(const std::string &bytes)
    {
        bool accepted = false;
        std::string broken;
        capture_stderr([&] {
            try {
                accepted = GetParam().feed(bytes);
            } catch (const std::logic_error &error) {
                broken = error.what();
            }
        });
        EXPECT_EQ(broken, "") << "for " << testing::PrintToString(bytes);
        return accepted;
    }
};

TEST_P(Readers, KeepTheirPromisesWhateverTheDamage)
{
    std::vector<std::string> seeds = GetParam().seeds();
    for (const std::string &seed : seeds) EXPECT_TRUE(feed(seed)) << seed;
    int accepted = 0;
    for (int round = 0; round < GetParam().rounds && !HasFailure(); round++) {
        Random random = random_start(1, RANDOM_WEIGHTS, round);
        std::string bytes = seeds[round % seeds.size()];
        for (int i = 0; i <= round % 4; i++) damage(&bytes, &random);
        accepted += feed(bytes);
    }
    EXPECT_LT(accepted, GetParam().rounds);
}

INSTANTIATE_TEST_SUITE_P(, Readers, testing::ValuesIn(readers::ALL), [](const auto &test) { return test.param.name; });

}  // namespace
