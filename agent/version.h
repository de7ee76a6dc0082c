/* The release. debian/changelog must name the same. */
#pragma once

#define FLAMEAGENT_VERSION "0.1.0"
