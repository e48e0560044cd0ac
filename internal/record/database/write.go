package database

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"
)

// writeTimeout ends a transaction on a database that no longer answers.
const writeTimeout = 20 * time.Second

// transaction does nothing more after its first error, which then rolls it back.
type transaction struct {
	ctx  context.Context
	tx   *sql.Tx
	pool *pool
	err  error
	// unprepared are the statements that the pool should keep once its connection is free.
	unprepared map[string]bool
}

// exec runs a statement, and reports whether it changed a row.
func (t *transaction) exec(query string, args ...any) bool {
	if t.err != nil {
		return false
	}
	var result sql.Result
	if statement, ok := t.pool.statements.Load(query); ok {
		result, t.err = t.tx.StmtContext(t.ctx, statement.(*sql.Stmt)).ExecContext(t.ctx, args...)
	} else {
		t.unprepared[query] = true
		result, t.err = t.tx.ExecContext(t.ctx, query, args...)
	}
	var changed int64
	if t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed > 0
}

// query is DB.query within the transaction, which keeps any error.
func (t *transaction) query(ctx context.Context, query string, args []any, each func(scan func(...any) error) error) error {
	if t.err != nil {
		return t.err
	}
	var rows *sql.Rows
	if statement, ok := t.pool.statements.Load(query); ok {
		rows, t.err = t.tx.StmtContext(ctx, statement.(*sql.Stmt)).QueryContext(ctx, args...)
	} else {
		t.unprepared[query] = true
		rows, t.err = t.tx.QueryContext(ctx, query, args...)
	}
	if t.err == nil {
		t.err = eachRow(rows, each)
	}
	return t.err
}

// queryRow is DB.queryRow within the transaction.
func (t *transaction) queryRow(query string, args []any, into ...any) {
	_ = t.query(t.ctx, query, args, func(scan func(...any) error) error { return scan(into...) })
}

// write makes the changes of do durable, all or none of them. After an error, do may still be running.
func (db *DB) write(ctx context.Context, do func(*transaction)) (err error) {
	defer func() {
		if errors.Is(err, ErrFull) {
			db.foundFull.Store(new(time.Now()))
		}
	}()
	if db.group != nil {
		return unavailable(db.group.join(ctx, db.writes, do))
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return unavailable(db.writes.commit(ctx, do))
}

func (p *pool) commit(ctx context.Context, changes ...func(*transaction)) error {
	tx, err := p.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	t := &transaction{ctx: ctx, tx: tx, pool: p, unprepared: map[string]bool{}}
	for _, do := range changes {
		do(t)
	}
	if t.err != nil {
		_ = tx.Rollback()
		return t.err
	}
	err = tx.Commit()
	for query := range t.unprepared {
		_, _ = p.prepared(ctx, query) // it also runs unprepared
	}
	return err
}

// group gathers the writes that arrive while a transaction is under way, and commits them
// in the next one. So they share the wait for the disk, which is most of what a write costs.
type group struct {
	mu      sync.Mutex
	next    *batch
	running bool
}

type batch struct {
	changes []func(*transaction)
	done    chan struct{}
	err     error
}

func (g *group) join(ctx context.Context, p *pool, do func(*transaction)) error {
	g.mu.Lock()
	if g.next == nil {
		g.next = &batch{done: make(chan struct{})}
	}
	own := g.next
	own.changes = append(own.changes, do)
	if !g.running {
		g.running = true
		go g.commitAll(p)
	}
	g.mu.Unlock()
	select {
	case <-own.done:
		return own.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitAll commits one batch after another until none is waiting. No caller's context may end what others share.
func (g *group) commitAll(p *pool) {
	for {
		g.mu.Lock()
		b := g.next
		g.next, g.running = nil, b != nil
		g.mu.Unlock()
		if b == nil {
			return
		}
		b.err = p.commit(context.Background(), b.changes...)
		close(b.done)
		if len(b.changes) > 1 { // under load, a moment's wait makes the next batch several times larger
			time.Sleep(2 * time.Millisecond)
		}
	}
}
