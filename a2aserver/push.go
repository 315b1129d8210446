package a2aserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/bridle/bridle/internal/a2atask"
)

// Push configures the notifications of a task's waits and end. Its zero value sends none. Replicas need the same.
type Push struct {
	// Allow lets clients set A2A push configs, for addresses at or below these URLs.
	Allow []string
	// Key encrypts the configs in the store. Allow needs one of at least 16 random characters.
	Key string
	// NotifyURL is notified for every task, with NotifyToken as a bearer token unless that is empty.
	NotifyURL   string
	NotifyToken string
}

var errNoPush = a2a.NewError(a2a.ErrPushNotificationNotSupported, "the operator allows no push notifications: stream, or poll the task")

// checkPushConfig refuses a send whose config could not be set. config may be nil.
func (h *handler) checkPushConfig(ctx context.Context, c *a2atask.Call, message *a2a.Message, config *a2a.PushConfig) error {
	switch {
	case config == nil:
		return nil
	case !h.pusher.TakesConfigs():
		return errNoPush
	case message.TaskID != "": // an approver may decide another's task, but not have it sent anywhere
		if _, err := h.rt.SessionOfTask(ctx, c.Agent.ID(), c.Caller.User, string(message.TaskID)); err != nil {
			return err
		}
	}
	return h.pusher.Check(config)
}

// setConfigOfSend stores a send's config while its turn runs, so that only the acknowledgement waits for that.
func (h *handler) setConfigOfSend(ctx context.Context, c *a2atask.Call, config *a2a.PushConfig, r *a2atask.Run) error {
	ctx, cancel := h.untilShutdown(context.WithoutCancel(ctx))
	defer cancel()
	_, _ = r.Wait(ctx, true) // the caller reports the run's error
	task := r.Task()
	if task == nil {
		return nil
	}
	if _, err := h.pusher.Set(ctx, string(task.ID), config, c.Version); err != nil {
		return h.work.Explain(fmt.Errorf("task %s is stored, but its push config is not: %w", task.ID, err))
	}
	return nil
}

// onConfigs calls act if a task is the caller's own.
func (h *handler) onConfigs(ctx context.Context, method, tenant string, id a2a.TaskID, act func(context.Context, *a2atask.Call) error) error {
	if !h.pusher.TakesConfigs() {
		return errNoPush
	}
	_, err := h.onTask(ctx, method, tenant, id, func(ctx context.Context, c *a2atask.Call, id a2a.TaskID) (*a2a.Task, error) {
		if _, err := h.ownTask(ctx, c, id); err != nil {
			return nil, err
		}
		return nil, act(ctx, c)
	})
	return err
}

func (h *handler) CreateTaskPushConfig(ctx context.Context, config *a2a.PushConfig) (set *a2a.PushConfig, err error) {
	err = h.onConfigs(ctx, "CreateTaskPushNotificationConfig", config.Tenant, config.TaskID, func(ctx context.Context, c *a2atask.Call) (err error) {
		if err := h.pusher.Check(config); err != nil {
			return err
		}
		set, err = h.pusher.Set(ctx, string(config.TaskID), config, c.Version)
		return err
	})
	return set, err
}

func (h *handler) GetTaskPushConfig(ctx context.Context, request *a2a.GetTaskPushConfigRequest) (found *a2a.PushConfig, err error) {
	err = h.onConfigs(ctx, "GetTaskPushNotificationConfig", request.Tenant, request.TaskID, func(ctx context.Context, _ *a2atask.Call) error {
		configs, err := h.pusher.List(ctx, string(request.TaskID))
		if err != nil {
			return err
		}
		// A client of 0.3 need not name one.
		i := slices.IndexFunc(configs, func(config *a2a.PushConfig) bool { return request.ID == "" || config.ID == request.ID })
		if i < 0 {
			return a2a.NewError(a2a.ErrTaskNotFound, "the task has no such push config")
		}
		found = configs[i]
		return nil
	})
	return found, err
}

func (h *handler) ListTaskPushConfigs(ctx context.Context, request *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	page := &a2a.ListTaskPushConfigResponse{}
	err := h.onConfigs(ctx, "ListTaskPushNotificationConfigs", request.Tenant, request.TaskID, func(ctx context.Context, _ *a2atask.Call) (err error) {
		page.Configs, err = h.pusher.List(ctx, string(request.TaskID))
		return err
	})
	if err != nil {
		return nil, err
	}
	page.Configs = slices.DeleteFunc(page.Configs, func(config *a2a.PushConfig) bool { return config.ID < request.PageToken })
	if size := request.PageSize; size > 0 && size < len(page.Configs) {
		page.Configs, page.NextPageToken = page.Configs[:size], page.Configs[size].ID
	}
	return page, nil
}

func (h *handler) DeleteTaskPushConfig(ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) error {
	return h.onConfigs(ctx, "DeleteTaskPushNotificationConfig", request.Tenant, request.TaskID, func(ctx context.Context, _ *a2atask.Call) error {
		if request.ID == "" {
			return a2atask.Invalid("the push config's id is missing")
		}
		return h.pusher.Delete(ctx, string(request.TaskID), request.ID)
	})
}
