package asynqrunner

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/worker"
)

// redisPause spaces out the tries while Redis is down.
const redisPause = 250 * time.Millisecond

// Runner is the gateway's side. It implements queue.Runner.
type Runner struct {
	redis     *connection
	client    atomic.Pointer[asynq.Client]
	inspector *asynq.Inspector

	// instance is new at each start, so no task id is ever used twice.
	instance string
	tasks    atomic.Int64

	mu      sync.Mutex
	waiting map[string]*pending

	stop    context.CancelFunc
	stopped chan struct{}
}

// pending is a batch whose results are awaited.
type pending struct {
	report   worker.Report
	reported []bool
	missing  int
	complete chan struct{}
}

// NewRunner connects to Redis, which need not be up yet.
func NewRunner(ctx context.Context, options Options, log *slog.Logger) (*Runner, error) {
	r := &Runner{redis: connect(options, log), instance: rand.Text(), waiting: map[string]*pending{}, stopped: make(chan struct{})}
	if err := r.redis.check(ctx); err != nil {
		return nil, errors.Join(err, r.redis.Close())
	}
	r.redis.AddHook(onError(noteCause))
	r.client.Store(asynq.NewClientFromRedisClient(r.redis.Client))
	r.inspector = asynq.NewInspectorFromRedisClient(r.redis.Client)
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	go r.collect(ctx)
	return r, nil
}

// Close disconnects. Call it after the last Run has returned.
func (r *Runner) Close() error {
	r.stop()
	err := r.redis.Close()
	<-r.stopped
	return err
}

func (r *Runner) replyList() string { return "cmsgate:replies:" + r.instance }

// Run implements queue.Runner.
func (r *Runner) Run(ctx context.Context, batch *worker.Batch, report worker.Report) {
	id := fmt.Sprint(r.instance, "-", r.tasks.Add(1))
	p := &pending{report: report, reported: make([]bool, batch.Jobs()), missing: batch.Jobs(), complete: make(chan struct{})}
	r.mu.Lock()
	r.waiting[id] = p
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, id)
	}()
	giveUp := func(result worker.Result) { r.deliver(reply{Task: id, Results: batch.Repeat(result)}) }

	if maybeQueued, err := r.enqueue(ctx, id, batch); !maybeQueued {
		p.await(ctx, time.Now().Add(redisPause))
		giveUp(notStarted("cannot hand work to Redis: " + err.Error()))
		return
	}
	if p.await(ctx, batch.StartBy) {
		return
	}
	if r.withdraw(id, batch.Deadline()) {
		giveUp(notStarted("no worker took the task; start `cmsgate worker`, or more of them"))
		return
	}
	// A worker may have it, and makes no call past the deadline.
	if !p.await(ctx, batch.Deadline().Add(replyGrace)) && ctx.Err() == nil {
		giveUp(worker.Result{Lost: true, Outcome: destinations.Outcome{Status: destinations.Doubtful, Detail: "the worker, or Redis, lost the task"}})
	}
}

func notStarted(why string) worker.Result {
	return worker.Result{Outcome: destinations.Outcome{Status: destinations.NotStarted, Detail: why}}
}

// enqueue reports whether the task may be in Redis: after most errors, it may.
func (r *Runner) enqueue(ctx context.Context, id string, batch *worker.Batch) (maybeQueued bool, err error) {
	offset, err := r.redis.clockOffset(ctx)
	if err != nil {
		return false, err
	}
	travelling := *batch
	travelling.StartBy = time.Now().Add(time.Until(batch.StartBy) + offset)
	payload, err := json.Marshal(task{ID: id, ReplyTo: r.replyList(), Batch: &travelling})
	if err != nil {
		return false, err
	}
	var cause atomic.Pointer[error]
	ctx, cancel := context.WithDeadline(context.WithValue(ctx, causeKey{}, &cause), batch.StartBy)
	defer cancel()
	// The worker keeps the real deadline. Asynq's, in whole seconds, is only a backstop.
	_, err = r.client.Load().EnqueueContext(ctx, asynq.NewTask(taskType, payload),
		asynq.Queue(queueName), asynq.TaskID(id), asynq.MaxRetry(0), asynq.Timeout(time.Until(batch.Deadline())+time.Minute))
	if last := cause.Load(); err != nil && last != nil && tookNoEffect(*last) {
		return false, *last
	}
	if err != nil {
		r.redis.log.Warn("Redis may not have taken a task; it is handed out again after its deadline", "error", err)
	}
	return true, err
}

type causeKey struct{}

// noteCause keeps an enqueue's last error from Redis, which Asynq turns into mere text.
func noteCause(ctx context.Context, _ redis.Cmder, err error) {
	if cause, wanted := ctx.Value(causeKey{}).(*atomic.Pointer[error]); wanted {
		cause.Store(&err)
	}
}

// tookNoEffect reports whether a command was refused, or never sent.
func tookNoEffect(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	failure, ok := errors.AsType[*net.OpError](err)
	return refused || ok && failure.Op == "dial"
}

// withdraw deletes a task that no worker has taken, and reports whether it did.
func (r *Runner) withdraw(id string, giveUpAt time.Time) bool {
	deleted := make(chan bool, 1)
	go func() {
		// Asynq deletes finished and archived tasks as readily as waiting ones.
		info, err := r.inspector.GetTaskInfo(queueName, id)
		if errors.Is(err, asynq.ErrQueueNotFound) {
			// Redis came back empty, and a client registers its queue only once.
			r.client.Store(asynq.NewClientFromRedisClient(r.redis.Client))
		}
		deleted <- err == nil && info.State == asynq.TaskStatePending && r.inspector.DeleteTask(queueName, id) == nil
	}()
	// The inspector takes no context, and a frozen Redis must not hold the batch.
	select {
	case withdrawn := <-deleted:
		return withdrawn
	case <-time.After(min(callTimeout, time.Until(giveUpAt)+replyGrace)):
		return false
	}
}

// await reports whether every result came before a time.
func (p *pending) await(ctx context.Context, until time.Time) bool {
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-p.complete:
		return true
	case <-timer.C:
	case <-ctx.Done():
	}
	return false
}

// collect hands replies to the batches that await them.
func (r *Runner) collect(ctx context.Context) {
	defer close(r.stopped)
	for ctx.Err() == nil {
		popped, err := r.redis.BLPop(ctx, time.Second, r.replyList()).Result()
		var received reply
		if err == nil {
			err = json.Unmarshal([]byte(popped[1]), &received)
		}
		switch {
		case err == nil:
			r.deliver(received)
		case !errors.Is(err, redis.Nil):
			select {
			case <-ctx.Done():
			case <-time.After(redisPause):
			}
		}
	}
}

// deliver reports the first result of each job, and drops repeated and late ones.
func (r *Runner) deliver(received reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.waiting[received.Task]
	if p == nil {
		return
	}
	var fresh []worker.Result
	for _, result := range received.Results {
		if result.Job >= 0 && result.Job < len(p.reported) && !p.reported[result.Job] {
			p.reported[result.Job] = true
			fresh = append(fresh, result)
		}
	}
	if len(fresh) == 0 {
		return
	}
	p.report(fresh...)
	if p.missing -= len(fresh); p.missing == 0 {
		close(p.complete)
	}
}
