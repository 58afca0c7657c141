package asynqrunner

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cmsgate/cmsgate/config"
)

// Options is a parsed `queue.redis`.
type Options struct {
	standalone *redis.Options
	sentinel   *redis.FailoverOptions
}

// ParseOptions reads the queue's settings. Its errors never quote the URL.
func ParseOptions(settings config.Queue) (Options, error) {
	const forms = "must be redis://[user:password@]host:port[/db], rediss://… for TLS, or a Sentinel's address with ?master_name=NAME"
	text := settings.Redis.Reveal()
	address, err := url.Parse(text)
	if err != nil {
		return Options{}, errors.New(forms + " (percent-encode special characters in the password)")
	}
	var options Options
	var secure *tls.Config
	if address.Query().Has("master_name") {
		if options.sentinel, err = parseSentinel(address); err == nil {
			secure = options.sentinel.TLSConfig
		}
	} else if options.standalone, err = redis.ParseURL(text); err == nil {
		secure = options.standalone.TLSConfig
	}
	if err != nil {
		return Options{}, errors.New(forms)
	}
	if secure != nil && options.sentinel != nil {
		// The master and each Sentinel are checked against their own names.
		secure.ServerName = ""
	}
	if settings.RedisCAFile == "" {
		return options, nil
	}
	if secure == nil {
		return Options{}, errors.New("must start with rediss:// when redis_ca_file is set")
	}
	authority, err := os.ReadFile(settings.RedisCAFile)
	if err != nil {
		return Options{}, fmt.Errorf("reading redis_ca_file: %w", err)
	}
	if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(authority) {
		return Options{}, errors.New("redis_ca_file holds no PEM certificate")
	}
	return options, nil
}

func parseSentinel(address *url.URL) (*redis.FailoverOptions, error) {
	options, err := redis.ParseFailoverURL(address.String())
	if err != nil {
		return nil, err
	}
	if options.MasterName == "" || options.ReplicaOnly || options.RouteByLatency || options.RouteRandomly {
		return nil, errors.New("tasks can go only to a named master")
	}
	// go-redis gives user:password@ to the Sentinels alone, but most set-ups have one password.
	if query := address.Query(); !query.Has("username") && !query.Has("password") {
		options.Username, options.Password = options.SentinelUsername, options.SentinelPassword
	}
	return options, nil
}

const (
	callTimeout = time.Second
	// noRetries: a resent enqueue could run a batch twice, and the queue retries anyway.
	noRetries = -1
	poolSize  = 32
)

// connection is a Redis client, and Redis's clock.
type connection struct {
	*redis.Client
	log *slog.Logger

	mu sync.Mutex
	// Redis's clock read theirs at measuredAt.
	theirs     time.Time
	measuredAt time.Time
}

func connect(options Options, log *slog.Logger) *connection {
	quietRedis.Do(func() { redis.SetLogger(libraryLog{log}) })
	if options.sentinel != nil {
		own := *options.sentinel
		own.ContextTimeoutEnabled, own.MaxRetries, own.DialTimeout, own.PoolSize = true, noRetries, callTimeout, poolSize
		return &connection{Client: redis.NewFailoverClient(&own), log: log}
	}
	own := *options.standalone
	own.ContextTimeoutEnabled, own.MaxRetries, own.DialTimeout, own.PoolSize = true, noRetries, callTimeout, poolSize
	return &connection{Client: redis.NewClient(&own), log: log}
}

// clockOffset returns Redis's clock less ours. Deadlines travel in Redis's
// time, so the clocks of gateways and workers need not agree.
func (c *connection) clockOffset(ctx context.Context) (time.Duration, error) {
	c.mu.Lock()
	theirs, age := c.theirs, time.Since(c.measuredAt)
	c.mu.Unlock()
	if age < time.Second {
		// The age is monotonic, so this holds even if our clock has jumped since.
		return time.Until(theirs.Add(age)), nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	before := time.Now()
	theirs, err := c.Time(ctx).Result()
	if err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.theirs, c.measuredAt = theirs.Add(time.Since(before)/2), time.Now()
	return time.Until(c.theirs), nil
}

// check refuses a server on which Asynq strands tasks. One that cannot be
// reached passes, because answering never waits for Redis.
func (c *connection) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout/2)
	defer cancel()
	info := c.InfoMap(ctx)
	if err := info.Err(); err != nil {
		c.log.Warn("cannot check Redis; work waits until it answers", "error", err)
		return nil
	}
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		c.log.Warn("Redis may evict tasks, which delays them; set maxmemory-policy to noeviction", "maxmemory_policy", policy)
	}
	return checkVersion(info.Item("Server", "redis_version"))
}

func checkVersion(version string) error {
	var major, minor int
	if n, _ := fmt.Sscanf(version, "%d.%d", &major, &minor); n == 2 && (major < 6 || major == 6 && minor < 2) {
		return fmt.Errorf("queue.redis: Redis %s is too old; 6.2 is the least that works, and 7 or later is advised", version)
	}
	return nil
}

// onError is a hook that sees each command that fails.
type onError func(context.Context, redis.Cmder, error)

func (onError) DialHook(next redis.DialHook) redis.DialHook { return next }

func (onError) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (see onError) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err != nil {
			see(ctx, cmd, err)
		}
		return err
	}
}

var quietRedis sync.Once

// libraryLog sends the messages of Asynq and go-redis to our log.
type libraryLog struct{ log *slog.Logger }

func (l libraryLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Debug("redis", "message", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (l libraryLog) Debug(args ...any) { l.log.Debug("asynq", "message", fmt.Sprint(args...)) }
func (l libraryLog) Info(args ...any)  { l.Debug(args...) }
func (l libraryLog) Warn(args ...any)  { l.log.Warn("asynq", "message", fmt.Sprint(args...)) }
func (l libraryLog) Error(args ...any) { l.Warn(args...) }
func (l libraryLog) Fatal(args ...any) { l.Warn(args...) }
