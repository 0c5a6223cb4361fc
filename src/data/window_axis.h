// The window of an image that augmentation shows, one axis at a time.
#pragma once

// How an image lies on the canvas along one axis.
struct WindowAxis {
    float length;       // of the image, in its own pixels, as are the next two
    float start, size;  // of the window, which may reach outside the image
    bool mirrored;
    int side;      // of the network, to which the window is stretched
    int offset;    // the canvas pixel at which the stretched window begins
    int from, to;  // the canvas pixels that show it
};
