package asynqrunner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/cmsgate/cmsgate/queue"
	"github.com/cmsgate/cmsgate/worker"
)

const (
	// pollInterval is how often an idle worker asks for a task; an enqueue wakes nobody.
	pollInterval = 10 * time.Millisecond
	// replyDelay is how long a result waits for others to share its reply.
	replyDelay = 10 * time.Millisecond
)

// Serve is a worker process: it runs up to concurrency batches at a time until
// ctx ends, then lets running calls finish for up to queue.ShutdownGrace.
func Serve(ctx context.Context, options Options, concurrency int, w *worker.Worker, log *slog.Logger) error {
	conn := connect(options, log)
	defer conn.Close()
	if err := conn.check(ctx); err != nil {
		return err
	}
	conn.AddHook(onError(pauseOnError))
	calls, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	server := asynq.NewServerFromRedisClient(conn.Client, asynq.Config{
		Concurrency:       concurrency,
		Queues:            map[string]int{queueName: 1},
		TaskCheckInterval: pollInterval,
		// Calls are interrupted first, so Asynq never requeues a task that has started.
		ShutdownTimeout: queue.ShutdownGrace + 2*time.Second,
		Logger:          libraryLog{log},
	})
	if err := server.Start(&handler{redis: conn, worker: w, calls: calls}); err != nil {
		return err
	}
	log.Info("worker started", "concurrency", concurrency)
	go sweep(ctx, asynq.NewInspectorFromRedisClient(conn.Client))
	<-ctx.Done()
	defer time.AfterFunc(queue.ShutdownGrace, interrupt).Stop()
	server.Shutdown()
	return nil
}

// sweep deletes the tasks of dead workers, which Asynq would archive with their
// content for 90 days. Their gateways have long since handed the work out again.
func sweep(ctx context.Context, inspector *asynq.Inspector) {
	for ctx.Err() == nil {
		_, _ = inspector.DeleteAllArchivedTasks(queueName) // The next sweep tries again.
		select {
		case <-ctx.Done():
		case <-time.After(time.Minute):
		}
	}
}

type handler struct {
	redis  *connection
	worker *worker.Worker
	calls  context.Context
}

// ProcessTask never fails a task, so that Asynq keeps nothing of it. A batch
// that gets no reply is handed out again by its gateway.
func (h *handler) ProcessTask(_ context.Context, received *asynq.Task) error {
	if err := h.process(received); err != nil {
		h.redis.log.Warn("cannot finish a task; the gateway hands it out again", "error", err)
	}
	return nil
}

func (h *handler) process(received *asynq.Task) error {
	var t task
	if err := json.Unmarshal(received.Payload(), &t); err != nil || received.Type() != taskType || t.Batch == nil {
		return fmt.Errorf("a task of type %q is not understood; run the same release on gateways and workers", received.Type())
	}
	offset, err := h.redis.clockOffset(h.calls)
	if err != nil {
		return err
	}
	t.Batch.StartBy = time.Now().Add(time.Until(t.Batch.StartBy) - offset)

	results := make(chan worker.Result, t.Batch.Jobs())
	go func() {
		defer close(results)
		h.worker.Run(h.calls, t.Batch, func(reported ...worker.Result) {
			for _, result := range reported {
				results <- result
			}
		})
	}()
	for first := range results {
		err = errors.Join(err, h.reply(t, gather(first, results)))
	}
	return err
}

// gather collects the results that closely follow the first.
func gather(first worker.Result, results <-chan worker.Result) []worker.Result {
	gathered := []worker.Result{first}
	timer := time.NewTimer(replyDelay)
	defer timer.Stop()
	for {
		select {
		case result, more := <-results:
			if !more {
				return gathered
			}
			gathered = append(gathered, result)
		case <-timer.C:
			return gathered
		}
	}
}

// reply keeps trying while the gateway still listens: a lost reply means a repeated call.
func (h *handler) reply(t task, results []worker.Result) error {
	encoded, err := json.Marshal(reply{Task: t.ID, Results: results})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(context.Background(), t.Batch.Deadline().Add(replyGrace))
	defer cancel()
	for {
		_, err := h.redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.RPush(ctx, t.ReplyTo, encoded)
			pipe.Expire(ctx, t.ReplyTo, replyLifetime)
			return nil
		})
		if err == nil || ctx.Err() != nil || h.calls.Err() != nil {
			return err
		}
		time.Sleep(redisPause)
	}
}

// pauseOnError slows a failing command, because Asynq asks again for a task with
// no pause and would spin a core while Redis is down or refuses its scripts.
func pauseOnError(_ context.Context, cmd redis.Cmder, err error) {
	if cmd.Name() == "evalsha" && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "NOSCRIPT") {
		time.Sleep(redisPause)
	}
}
