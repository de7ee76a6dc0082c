#include "agent/web/http/token.h"

#include <ctype.h>
#include <sys/random.h>

#include "agent/web/http/private_files.h"
#include "base/buffer.h"

enum { RANDOM_TOKEN_DIGITS = 40, LONGEST_TOKEN = 1024 };

void random_hex(char *ret, size_t size)
{
	if (getentropy(ret, size) < 0)
		abort(); /* a token that can be guessed is worse */
	for (size_t i = 0; i < size; i++)
		ret[i] = "0123456789abcdef"[ret[i] & 0xf];
	ret[size - 1] = '\0';
}

struct error *token_ensure(const char *path)
{
	if (access(path, F_OK) == 0)
		return NULL;

	char line[RANDOM_TOKEN_DIGITS + 1];
	random_hex(line, sizeof(line));
	line[RANDOM_TOKEN_DIGITS] = '\n';
	return private_file_write(path, (struct span){line, sizeof(line)});
}

struct error *token_read(const char *path, char **ret)
{
	SCOPED(buffer_deinit) struct buffer content = {0};
	struct error *err = buffer_read_file(&content, path, LONGEST_TOKEN);
	if (err)
		return error_wrap(err, "cannot read the token");

	struct span token = buffer_span(&content);
	span_drop_prefix(&token, SPAN("\xef\xbb\xbf"));
	token = span_trim(token);
	if (!token.size)
		return error_new("%s: the token file is empty", path);

	/* RFC 6750's b64token, which is safe in a header and in a cookie. */
	for (size_t i = 0; i < token.size; i++)
		if (!token.data[i] ||
		    (!isalnum((unsigned char)token.data[i]) && !strchr("-._~+/=", token.data[i])))
			return error_new("%s: a token is one line of letters, digits and -._~+/=",
					 path);
	*ret = xasprintf("%.*s", SPAN_ARG(token));
	return NULL;
}

bool token_matches(const char *token, struct span offered)
{
	size_t size = strlen(token);
	volatile size_t difference = size ^ offered.size;

	for (size_t i = 0; i < offered.size; i++)
		difference |= (unsigned char)(offered.data[i] ^ token[i % size]);
	return !difference;
}
