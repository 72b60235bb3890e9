// A task's verdict and points, from its weights and the assertions that a receipt lists as failed.

import { expect } from "./evidence.js";

export const WHOLE_PPB = 1_000_000_000;
const BASIS_POINT_PPB = 100_000n;
const PLACES = 24; // more than a weight or a threshold can have

// As the decimal that is published, in BigInt: in doubles, 0.1 and 0.7 fall short of 0.8.
function exact(number) {
  const [whole, fraction = ""] = String(number).split(".");
  return BigInt(whole + fraction.padEnd(PLACES, "0"));
}

const ONE = exact(1);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0n);

/** A failure forfeits a weight, or incurs a penalty. */
export function verdictFrom({ assertions, threshold }, failed) {
  const isInOrder = failed.every((index, place) => Number.isInteger(index) && index > (failed[place - 1] ?? -1) && assertions[index]);
  expect(isInOrder, "A receipt does not list assertions of its task in rising order.");
  const weights = assertions.map(({ weight = 1 }) => exact(weight));
  const possible = sum(weights.filter((weight) => weight > 0n));
  const lost = sum(failed.map((index) => (weights[index] < 0n ? -weights[index] : weights[index])));
  const earned = lost < possible ? possible - lost : 0n;
  return {
    passed: threshold ? earned * ONE >= exact(threshold) * possible : lost === 0n,
    pointsPpb: Number((earned * BigInt(WHOLE_PPB) + possible - 1n) / possible),
  };
}

/** No assertion holds of a reply that gives nothing to grade, so it incurs no penalty. */
export const failedBySilence = (task) => task.assertions.flatMap(({ weight = 1 }, index) => (weight < 0 ? [] : [index]));

export const meanBps = (pointsPpb, total) => Number(BigInt(pointsPpb) / (BigInt(total) * BASIS_POINT_PPB));

export const meanOf = (verdicts) =>
  meanBps(verdicts.reduce((total, verdict) => total + verdict.pointsPpb, 0), verdicts.length);
