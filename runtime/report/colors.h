/* The terminal's colours, as the parameters of their escape sequences. */
#pragma once

#define PLAIN ""
#define BOLD "1"
#define DIM "2"
#define RED "1;31"
#define GREEN "32"
#define YELLOW "33"
