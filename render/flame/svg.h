/*
 * Writes a flame graph as one SVG file. It holds a finished still picture, and unless --no-script
 * also all the data and a script, which puts an interactive viewer in the picture's place.
 */
#pragma once

#include "render/job.h"

render_writer flame_write;
