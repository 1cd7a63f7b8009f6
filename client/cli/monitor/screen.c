/* `ctdb top` on a terminal. */
#include "client/cli/monitor/monitor.h"

#include <curses.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"

static void draw(const json_t *frame)
{
	char *text = NULL, *rest, *line;
	bool is_title = false;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (out == NULL) {
		return;
	}
	frame_print(out, frame, LINES);
	fclose(out);
	erase();
	rest = text;
	for (int y = 0; y < LINES && (line = strsep(&rest, "\n")) != NULL; y++) {
		mvaddnstr(y, 0, line, COLS);
		if (y == 0) {
			addnstr(". Press q to quit", MAX(COLS - (int)strlen(line), 0));
		}
		if (is_title) {
			mvchgat(y, 0, -1, A_REVERSE, 0, NULL);
		}
		is_title = line[0] == '\0';
	}
	refresh();
	free(text);
}

/* Returns false if the user has quit, or the terminal is gone. */
static bool show_until(const json_t *frame, uint64_t until_ms)
{
	uint64_t now_ms = clock_now_ms();
	int key;

	do {
		draw(frame);
		timeout((int)(MAX(until_ms, now_ms) - now_ms));
		key = getch();
		if (key == 'q' || key == 'Q' || !isatty(STDIN_FILENO)) {
			return false;
		}
	} while ((now_ms = clock_now_ms()) < until_ms);
	return true;
}

static int show_frames(struct cli *cli, uint32_t interval_s)
{
	struct survey *before = NULL, *now;
	bool goes_on = true;
	int ret = 0;

	while (goes_on && (ret = survey_take(cli, before, &now)) == 0) {
		json_auto_t *frame = frame_new(before, now);

		goes_on = show_until(frame, clock_now_ms() + interval_s * UINT64_C(1000));
		talloc_free(before);
		before = now;
	}
	return ret;
}

int screen_run(struct cli *cli, uint32_t interval_s)
{
	SCREEN *screen;
	int ret;

	setlocale(LC_CTYPE, "");
	screen = newterm(NULL, stdout, stdin);
	if (screen == NULL) {
		return error_set(&cli->error, ENOTTY,
				 "the terminal that TERM names is unknown; `ctdb top | cat` prints "
				 "one view");
	}
	alarm(0); /* -T is for runs that nobody watches. */
	cbreak();
	noecho();
	curs_set(0);
	ret = show_frames(cli, interval_s);
	endwin();
	delscreen(screen);
	return ret;
}
