#!/bin/sh
# Makes the bucket, and a user who can reach only lakejoin's part of it. Safe to run again.
set -eu

mc alias set store "$S3_ENDPOINT" "$MINIO_ROOT_USER" "$MINIO_ROOT_PASSWORD"
mc mb --ignore-existing store/lake
mc admin user add store "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"
mc admin policy create store lakejoin "$(dirname "$0")/policy.json"
mc admin policy attach store lakejoin --user "$AWS_ACCESS_KEY_ID"
