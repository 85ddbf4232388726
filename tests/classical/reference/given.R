# survfit(start.time =) for test_given.py. It lies between event times, where R's meaning is ours.

source("tests/classical/reference/common.R")

given <- 90.5
times <- c(120, 200)
cases <- list(
  plain = case("veteran", "Surv(time, status) ~ trt"),
  entry = case("veteran", "Surv(entry, time, status) ~ trt"),
  whole = case("veteran", "Surv(time, status) ~ trt", weights = "whole"),
  robust = case("veteran", "Surv(time, status) ~ trt + cluster(age)")
)

answer <- function(case) {
  data <- case_data(case)
  data$w <- if (is.null(case$options$weights)) 1 else data$whole
  # With cluster() in its formula as well as start.time, survfit's summary is empty.
  formula <- sub(" + cluster(age)", "", case$formula, fixed = TRUE)
  model <- list(as.formula(formula), data, weights = data$w, start.time = given)
  if (formula != case$formula) model$cluster <- data$age
  curves <- do.call(survfit, model)
  chosen <- summary(curves, times = times)
  means <- summary(curves, rmean = times[2])$table
  case$formula <- paste(case$formula, "+ karno")
  fit <- fit_cox(case)
  adjusted <- sapply(1:2, function(arm) {
    each <- survfit(fit, transform(data, trt = arm), start.time = given, se.fit = FALSE)
    summary(each, times = times)$surv %*% data$w / sum(data$w)
  })
  list(
    given = given, times = times, survival = chosen$surv, lower = chosen$lower,
    cumulative_hazard = chosen$cumhaz, adjusted = c(adjusted),
    restricted_mean = unname(means[, "rmean"]), restricted_se = unname(means[, "se(rmean)"]),
    median = unname(means[, "median"])
  )
}

write_reference("given", cases, answer)
