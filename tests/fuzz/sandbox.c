/* In place of the C library's: no input may reach the network, a name server or a process. */
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

int socket(int domain, int type, int protocol)
{
	errno = EPERM;
	return -1;
}

int real_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		     struct addrinfo **found) __asm__("__interceptor_getaddrinfo");

/* Only converts numbers. For a scope, the C library would ask the kernel through a socket. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	if (hints->ai_flags != AI_NUMERICHOST || strchr(name, '%') != NULL) {
		return EAI_NONAME;
	}
	return real_getaddrinfo(name, service, hints, found);
}

int getifaddrs(struct ifaddrs **list)
{
	errno = EPERM;
	return -1;
}

unsigned if_nametoindex(const char *name)
{
	return strncmp(name, "eth", 3) == 0;
}

struct servent *getservbyname(const char *name, const char *protocol)
{
	return NULL;
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
	return EPERM;
}

int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
		 const posix_spawnattr_t *attributes, char *const argv[], char *const environment[])
{
	return EPERM;
}

int kill(pid_t pid, int number)
{
	errno = ESRCH;
	return -1;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
