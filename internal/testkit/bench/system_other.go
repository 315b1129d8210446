//go:build !linux

package main

import (
	"errors"
	"runtime"
	"syscall"
	"time"
)

var errNeedsLinux = errors.New("the benchmark needs Linux, for its private network namespace and /proc")

func isolatedAttributes() (*syscall.SysProcAttr, error) { return nil, errNeedsLinux }
func raiseLoopback() error                              { return errNeedsLinux }
func pause(d time.Duration)                             { time.Sleep(d) }
func checkDisk(string) error                            { return errNeedsLinux }
func checkStripped(string) error                        { return errNeedsLinux }
func privateMemory(int) (int64, error)                  { return 0, errNeedsLinux }
func cpuTime(int) (time.Duration, error)                { return 0, errNeedsLinux }
func describeMachine() string                           { return runtime.GOOS }
