package app

import (
	"context"
	"reflect"
)

// Reload puts a changed plan into effect while serving, or changes nothing. It
// returns the changed keys that keep their running values until a restart.
func (a *App) Reload(ctx context.Context, next *Plan) (needRestart []string, err error) {
	running := a.Plan()
	was, now := running.Config, next.Config
	kept := keepProcessKeys(running, next)
	keep(&kept, "listen", was.Listen, &now.Listen)
	keep(&kept, "data_dir", was.DataDir, &now.DataDir)
	keep(&kept, "admin.listen", was.Admin.Listen, &now.Admin.Listen)
	if was.TLS.CertFile == "" || now.TLS.CertFile == "" {
		keep(&kept, "tls", was.TLS, &now.TLS)
	}
	certificates := a.certificates.Load()
	if now.TLS.CertFile != "" {
		if certificates, err = loadCertificates(now); err != nil {
			return nil, err
		}
	}
	if err := a.Apply(ctx, next); err != nil {
		return nil, err
	}
	a.certificates.Store(certificates)
	return kept, nil
}

// WorkerNeedsRestart returns the changed keys that a running worker cannot take up.
func WorkerNeedsRestart(running, next *Plan) []string {
	kept := keepProcessKeys(running, next)
	keep(&kept, "queue.worker_concurrency", running.Config.Queue.WorkerConcurrency, &next.Config.Queue.WorkerConcurrency)
	return kept
}

// keepProcessKeys covers what both a gateway and a worker read only at start.
func keepProcessKeys(running, next *Plan) (kept []string) {
	was, now := running.Config, next.Config
	keep(&kept, "log.format", was.Log.Format, &now.Log.Format)
	keep(&kept, "queue.redis", was.Queue.Redis, &now.Queue.Redis)
	keep(&kept, "queue.redis_ca_file", was.Queue.RedisCAFile, &now.Queue.RedisCAFile)
	next.Redis = running.Redis
	return kept
}

// keep puts the running value back, so that the plan stays true to what is in
// effect and every later reload names the key again.
func keep[T any](kept *[]string, key string, running T, next *T) {
	if !reflect.DeepEqual(running, *next) {
		*kept, *next = append(*kept, key), running
	}
}
