/* The public calls that send. They check their arguments and leave the rest to the queue. */
#include <errno.h>

#include "ib/link.h"

static int check_open(const struct ibw_link *link)
{
	if (link->phase != IBW_OPEN || link->ending.decided) {
		return ibw_error(ENOTCONN, "the connection is not open");
	}
	return 0;
}

static int check_loan(const struct ibw_link *link, const void *buf, const struct ibw_chunk *chunk)
{
	if (chunk == NULL || chunk->owner != &link->sendq || !chunk->lent ||
	    buf != ibw_chunk_loan(chunk)) {
		return ibw_error(EINVAL, "the buffer is not on loan from this connection");
	}
	return 0;
}

int ibw_alloc_send_buf(struct ibw_conn *conn, void **buf, void **key, uint32_t len)
{
	struct ibw_link *link = conn->link;
	struct ibw_chunk *chunk;
	int err = check_open(link);

	if (err != 0) {
		return err;
	}
	if (len > IBW_MAX_MESSAGE) {
		return ibw_error(EMSGSIZE, "a message of %u bytes is above the limit of %u", len,
				 IBW_MAX_MESSAGE);
	}
	err = ibw_sendq_lend(&link->sendq, len, &chunk, &link->endpoint->stats);
	if (err == 0) {
		*buf = ibw_chunk_loan(chunk);
		*key = chunk;
	}
	return err;
}

int ibw_send(struct ibw_conn *conn, void *buf, void *key, uint32_t len)
{
	struct ibw_link *link = conn->link;
	struct ibw_chunk *chunk = key;
	int err = check_loan(link, buf, chunk);

	if (err != 0) {
		return err;
	}
	if (len > chunk->loan_length) {
		return ibw_error(EINVAL, "a message of %u bytes exceeds its buffer of %u", len,
				 chunk->loan_length);
	}
	err = check_open(link);
	if (err != 0) {
		ibw_sendq_cancel(&link->sendq, chunk);
		return err;
	}
	ibw_link_schedule(link);
	return ibw_sendq_commit(&link->sendq, chunk, len, &link->endpoint->stats);
}

int ibw_cancel_send_buf(struct ibw_conn *conn, void *buf, void *key)
{
	struct ibw_link *link = conn->link;
	int err = check_loan(link, buf, key);

	if (err != 0) {
		return err;
	}
	ibw_sendq_cancel(&link->sendq, key);
	if (link->phase == IBW_OPEN) {
		ibw_link_schedule(link); /* There may be room to report, or a spare to trim. */
	}
	return 0;
}
