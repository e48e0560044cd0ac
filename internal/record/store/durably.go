package store

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Durably runs a pass over many records, and returns once Redis's replicas, if
// it has any, hold all that the pass wrote or read. It returns ErrMoved if a
// master changed meanwhile, since the new one may lack some of that.
func (s *Store) Durably(ctx context.Context, pass func() error) error {
	before, err := s.layout(ctx)
	if err != nil {
		return err
	}
	if err := pass(); err != nil {
		return err
	}
	var confirming errgroup.Group
	for p := range Partition(Partitions) {
		confirming.Go(func() error { return s.confirmPartition(ctx, p) })
	}
	if err := confirming.Wait(); err != nil {
		return err
	}
	after, err := s.layout(ctx)
	if err == nil && !slices.Equal(before, after) {
		return ErrMoved
	}
	return err
}

// KEYS: any key of the master to ask. Returns how many replicas to wait for.
var replicasNeededScript = newScript(replicasSource + `
return {now, replicas_needed()}`)

// A write for WAIT to cover, which leaves nothing behind.
const markSource = `
redis.call('SET', KEYS[1], '')
return redis.call('DEL', KEYS[1])`

// confirmPartition waits for replicas to have all that the partition's master has now.
func (s *Store) confirmPartition(ctx context.Context, p Partition) error {
	key := s.key(p, "mark", "replicas")
	_, reply, err := s.run(ctx, replicasNeededScript, []string{key})
	if err != nil {
		return err
	}
	return s.touch(ctx, key, reply[0].(int64), markSource)
}
