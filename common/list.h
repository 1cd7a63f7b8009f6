/* A circular doubly linked list whose links sit inside the elements. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Both the head of a list and the link of an element. A zeroed link is on no list. */
struct list {
	struct list *prev;
	struct list *next;
};

#define list_entry(link, type, member) ((type *)(void *)((char *)(link)-offsetof(type, member)))

/* The body may remove or free `link`, but no other element. */
#define list_for_each(link, head)                                                                \
	for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head); \
	     (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *head)
{
	head->prev = head;
	head->next = head;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_is_linked(const struct list *link)
{
	return link->next != NULL;
}

static inline void list_append(struct list *head, struct list *link)
{
	link->prev = head->prev;
	link->next = head;
	head->prev->next = link;
	head->prev = link;
}

/* Does nothing to a link that is on no list. */
static inline void list_remove(struct list *link)
{
	if (list_is_linked(link)) {
		link->prev->next = link->next;
		link->next->prev = link->prev;
		link->prev = NULL;
		link->next = NULL;
	}
}
