#include "report/plot.h"

#include <gtest/gtest.h>
#include <math.h>

#include <string>

namespace
{

Plot fall(float from, float to)
{
    HistoryRow rows[] = {{1, 4, 0, 0, from, from}, {2, 8, 0, 0, to, to}};
    RunHistory history = {};
    history.rows = rows;
    history.row_count = 2;
    return plot_loss(&history);
}

std::string labels(const Plot &plot)
{
    std::string text;
    for (int i = 0; i < plot.y.count; i++) text += std::string(i ? " " : "") + plot.y.ticks[i].text;
    return text;
}

TEST(Plot, TheLossAxisFitsTheCurve)
{
    EXPECT_EQ(labels(fall(1021, 520)), "500 700 1000 1500");
    EXPECT_EQ(labels(fall(40, 0.3f)), "0.2 0.5 1 2 5 10 20 50");
    EXPECT_EQ(labels(fall(3000, 0.05f)), "0.01 0.1 1 10 100 1000 10000");
    EXPECT_EQ(labels(fall(1, 1)), "1 1.5");
    EXPECT_EQ(labels(fall(3e17f, 2)), "1 100 10000 1e+06 1e+08 1e+10 1e+12 1e+14 1e+16 1e+18");
}

TEST(Plot, PointsLieWhereTheAxisSays)
{
    Plot plot = fall(1000, 600);
    ASSERT_EQ(labels(plot), "500 700 1000");
    EXPECT_NEAR(plot.y.ticks[1].place, log2(1.4), 1e-5);
    EXPECT_NEAR(plot.points[0].y, 1, 1e-5);
    EXPECT_NEAR(plot.points[1].y, log2(1.2), 1e-5);
}

}  // namespace
